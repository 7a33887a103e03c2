import { groupKindOf, groupOf, type KubeObject } from '../../protocol/objects.js';
import { hasPods } from '../../readiness/index.js';

/** The order within a step. Objects of one phase are applied together, and phases are deleted in reverse. */
export enum Phase {
  Namespaces,
  Definitions,
  Configuration,
  Wiring,
  Workloads,
  Custom,
  /** These send the API server to a back end. Registered before it runs, they would block its own creation. */
  Extensions,
  /** Custom resources that the step's own webhooks or APIServices must see. */
  Extended,
}

const PHASES = new Map<string, Phase>([
  ['Namespace', Phase.Namespaces],
  ['CustomResourceDefinition.apiextensions.k8s.io', Phase.Definitions],
  ['RoleBinding.rbac.authorization.k8s.io', Phase.Wiring],
  ['ClusterRoleBinding.rbac.authorization.k8s.io', Phase.Wiring],
  ['Service', Phase.Wiring],
  ['PersistentVolumeClaim', Phase.Wiring],
  ['CronJob.batch', Phase.Workloads],
  ['ReplicationController', Phase.Workloads],
  ['HorizontalPodAutoscaler.autoscaling', Phase.Custom],
  ['Ingress.networking.k8s.io', Phase.Custom],
  ['MutatingWebhookConfiguration.admissionregistration.k8s.io', Phase.Extensions],
  ['ValidatingWebhookConfiguration.admissionregistration.k8s.io', Phase.Extensions],
  ['APIService.apiregistration.k8s.io', Phase.Extensions],
]);

const BUILT_IN_GROUP =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

export function isBuiltIn(apiVersion: string): boolean {
  return BUILT_IN_GROUP.test(groupOf(apiVersion));
}

/** Returns the phase of any object of a step. */
export function phasesWithin(objects: KubeObject[]): (object: KubeObject) => Phase {
  const extendedGroups = new Set(objects.filter(isExtension).flatMap(groupsServedBy));
  return (object) => {
    const known = PHASES.get(groupKindOf(object));
    if (known !== undefined) return known;
    if (hasPods(object)) return Phase.Workloads;
    // The token controller deletes a token whose account does not exist.
    if (object.type === 'kubernetes.io/service-account-token') return Phase.Wiring;
    if (isBuiltIn(object.apiVersion)) return Phase.Configuration;
    return extendedGroups.has(groupOf(object.apiVersion)) ? Phase.Extended : Phase.Custom;
  };
}

interface ServiceRef {
  name?: string;
  namespace?: string;
}
type Extension = KubeObject<{ group?: string; service?: ServiceRef }> & {
  webhooks?: { name?: string; rules?: { apiGroups?: string[] }[]; clientConfig?: { service?: ServiceRef } }[];
};

function isExtension(object: KubeObject): object is Extension {
  return PHASES.get(groupKindOf(object)) === Phase.Extensions;
}

function webhooksOf({ webhooks }: Extension): NonNullable<Extension['webhooks']> {
  return Array.isArray(webhooks) ? webhooks.filter(Boolean) : [];
}

export function webhookNamesOf(object: KubeObject): (string | undefined)[] {
  return isExtension(object) ? webhooksOf(object).map(({ name }) => name) : [];
}

function groupsServedBy(extension: Extension): (string | undefined)[] {
  const rules = webhooksOf(extension).flatMap((webhook) => webhook.rules ?? []);
  return [extension.spec?.group, ...rules.flatMap((rule) => rule?.apiGroups ?? [])];
}

/** The workloads among `objects` that stand behind the Services which their webhooks and APIServices call. */
export function backEndsAmong(objects: KubeObject[]): KubeObject[] {
  type Selecting = KubeObject<{ selector?: Record<string, string> }>;
  type Labelled = KubeObject<{ template?: { metadata?: { labels?: Record<string, string> } } }>;
  const called = objects
    .filter(isExtension)
    .flatMap((each) => [each.spec?.service, ...webhooksOf(each).map((webhook) => webhook.clientConfig?.service)]);
  const services = (objects as Selecting[]).filter(
    ({ kind, metadata }) =>
      kind === 'Service' && called.some((ref) => ref?.name === metadata.name && ref.namespace === metadata.namespace),
  );
  const selects = ({ metadata, spec }: Selecting, workload: Labelled): boolean =>
    metadata.namespace === workload.metadata.namespace &&
    spec?.selector !== undefined &&
    Object.entries(spec.selector).every(([key, value]) => workload.spec?.template?.metadata?.labels?.[key] === value);
  return (objects as Labelled[]).filter((each) => hasPods(each) && services.some((service) => selects(service, each)));
}

const ORDERS_PER_DEPTH = 100;

/** An object's place in the whole Plan, by the depth of its step and its phase. */
export function orderOf(depth: number, phase: Phase): number {
  return depth * ORDERS_PER_DEPTH + phase;
}

export function phaseAt(order: number): Phase {
  return order % ORDERS_PER_DEPTH;
}
