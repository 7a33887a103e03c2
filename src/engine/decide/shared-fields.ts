import { valueAt } from '../../collections.js';
import type { Step } from '../../plan/schema.js';
import { FIELD_MANAGER, groupKindOf, isBuiltIn, isMapping, type KubeObject } from '../../protocol/objects.js';
import { contains, quantityOf } from '../model/fields.js';
import { isClaim, isService, scales } from '../model/kinds.js';
import type { Observed } from './snapshot.js';

/** The segments of a JSON pointer. `*` stands for every item of a list. */
type Pointer = string[];
type Autoscaler = KubeObject<{ scaleTargetRef?: { kind?: string; name?: string } }>;

const REPLICAS = ['spec', 'replicas'];
const STORAGE = ['spec', 'resources', 'requests', 'storage'];
const WEBHOOK_CA = ['webhooks', '*', 'clientConfig', 'caBundle'];
const CA_BUNDLES: Record<string, Pointer> = {
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': WEBHOOK_CA,
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': WEBHOOK_CA,
  'CustomResourceDefinition.apiextensions.k8s.io': ['spec', 'conversion', 'webhook', 'clientConfig', 'caBundle'],
  'APIService.apiregistration.k8s.io': ['spec', 'caBundle'],
};

/** Gives up the fields of a live object that others set, so that their values are neither drift nor overwritten. */
export function withSharedFields(object: KubeObject, step: Step, live: KubeObject, observed: Observed): KubeObject {
  const pointers = [
    ...ignoredIn(step, object),
    ...filledByControllers(object, live),
    ...sharedReplicas(object, live, observed),
    ...(hasOutgrown(live, object) ? [STORAGE] : []),
  ];
  const owned = live.metadata.managedFields?.find(({ manager }) => manager === FIELD_MANAGER)?.fieldsV1;
  const pinned = withPinnedVersion(object, live);
  return pointers.reduce((manifest, pointer) => shared(manifest, live, owned, pointer) as KubeObject, pinned);
}

/** A canary's controller points a Service at one version's pods. A selector is written whole, so that key is repeated. */
function withPinnedVersion(object: KubeObject, live: KubeObject): KubeObject {
  const [wanted, present] = [object, live].map((each) => valueAt(each, ['spec', 'selector']));
  if (!isService(object) || !isMapping(wanted) || !isMapping(present)) return object;
  const pins = Object.entries(present).filter(([key]) => /(template|revision)-hash$/.test(key));
  return { ...object, spec: { ...(object.spec as object), selector: { ...Object.fromEntries(pins), ...wanted } } };
}

/** Whether an autoscaler could be why a live object differs from its manifest. */
export function mayBeAutoscaled(object: KubeObject, live: KubeObject | undefined): boolean {
  if (!live) return false;
  if (!isBuiltIn(object.apiVersion)) return !contains(live.spec, object.spec);
  const wanted = valueAt(object, REPLICAS);
  return scales(object) && typeof wanted === 'number' && wanted !== valueAt(live, REPLICAS);
}

export function isTargetOf(autoscaler: KubeObject, { kind, metadata: { name, namespace } }: KubeObject): boolean {
  const target = (autoscaler as Autoscaler).spec?.scaleTargetRef;
  return autoscaler.metadata.namespace === namespace && target?.kind === kind && target.name === name;
}

/** A claim can grow and cannot shrink, so it keeps its size when a manifest asks for less. */
export function hasOutgrown(live: KubeObject, object: KubeObject): boolean {
  return isClaim(object) && quantityOf(valueAt(live, STORAGE)) > quantityOf(valueAt(object, STORAGE));
}

/** The fields whose change is no drift. */
export function sharedFieldsOf(step: Step, object: KubeObject, live: KubeObject): Pointer[] {
  return [...ignoredIn(step, object), ...filledByControllers(object, live), ...(isClaim(object) ? [STORAGE] : [])];
}

function ignoredIn({ ignore = [] }: Step, { kind, metadata: { name } }: KubeObject): Pointer[] {
  const unescaped = (segment: string): string => segment.replaceAll('~1', '/').replaceAll('~0', '~');
  return ignore
    .filter((rule) => (rule.kind ?? kind) === kind && (rule.name ?? name) === name)
    .flatMap(({ paths }) => paths.map((path) => path.split('/').slice(1).map(unescaped)));
}

function filledByControllers(object: KubeObject, live: KubeObject): Pointer[] {
  if (object.kind === 'ClusterRole' && object.aggregationRule) return [['rules']];
  const isPlaceholder = (value: unknown): boolean =>
    typeof value !== 'string' || Buffer.from(value, 'base64').toString().trim() === '';
  if (groupKindOf(object) === 'Secret' && isMapping(object.data)) {
    const controllers = live.metadata.managedFields?.filter(
      ({ manager }) => manager !== FIELD_MANAGER && !manager.startsWith('kubectl'),
    );
    const isFilled = (key: string): boolean =>
      controllers?.some(({ fieldsV1 }) => valueAt(fieldsV1, ['f:data', `f:${key}`])) ?? false;
    return Object.entries(object.data).flatMap(([key, value]) =>
      isPlaceholder(value) && isFilled(key) ? [['data', key]] : [],
    );
  }
  const pointer = CA_BUNDLES[groupKindOf(object)];
  if (!pointer) return [];
  const isInjected = Object.keys(object.metadata.annotations ?? {}).some((key) =>
    /\/inject-(ca|apiserver-ca)/.test(key),
  );
  const webhooks: unknown[] = Array.isArray(object.webhooks) ? object.webhooks : [];
  const all = pointer === WEBHOOK_CA ? webhooks.map((_, at) => pointer.with(1, String(at))) : [pointer];
  return all.filter(
    (each) => valueAt(object, each) !== undefined && (isInjected || isPlaceholder(valueAt(object, each))),
  );
}

/** Replicas stay as they are if the Plan gives none, or while an autoscaler sets them. */
function sharedReplicas(object: KubeObject, live: KubeObject, { autoscalers, replicasPaths }: Observed): Pointer[] {
  if (scales(object) && isMapping(object.spec) && (object.spec.replicas ?? null) === null) return [REPLICAS];
  const isAutoscaled = mayBeAutoscaled(object, live) && autoscalers.some((each) => isTargetOf(each, object));
  return isAutoscaled ? [replicasPaths.get(groupKindOf(object))?.split('.').slice(1) ?? REPLICAS] : [];
}

/**
 * A field is left out of the manifest, unless we own it: a field that its only owner leaves out is removed. It then
 * gets its live value. So does a field inside a list, since most lists are replaced as a whole.
 */
function shared(wanted: unknown, live: unknown, owned: unknown, [segment, ...rest]: Pointer): unknown {
  if (segment === undefined) return owned ? live : undefined;
  if (Array.isArray(wanted)) {
    const items: unknown[] = Array.isArray(live) ? live : [];
    return wanted.map((item: unknown, at) => {
      const name = valueAt(item, ['name']);
      const twin = name === undefined ? items[at] : items.find((each) => valueAt(each, ['name']) === name);
      return twin !== undefined && [String(at), '*'].includes(segment) ? shared(item, twin, true, rest) : item;
    });
  }
  if (!isMapping(wanted)) return wanted;
  const { [segment]: field, ...others } = wanted;
  const value = shared(field, valueAt(live, [segment]), owned === true || valueAt(owned, [`f:${segment}`]), rest);
  return value === undefined ? others : { ...others, [segment]: value };
}
