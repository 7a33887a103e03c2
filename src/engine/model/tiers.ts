import { MAX_STEPS } from '../../plan/limits.js';
import { groupKindOf, groupOf, isBuiltIn, type KubeObject } from '../../protocol/objects.js';
import { hasPods } from '../../readiness/index.js';

/** The order within a step. Objects of one tier are applied together, and tiers are deleted in reverse. */
export enum Tier {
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

const TIERS = new Map<string, Tier>([
  ['Namespace', Tier.Namespaces],
  ['CustomResourceDefinition.apiextensions.k8s.io', Tier.Definitions],
  ['RoleBinding.rbac.authorization.k8s.io', Tier.Wiring],
  ['ClusterRoleBinding.rbac.authorization.k8s.io', Tier.Wiring],
  ['Service', Tier.Wiring],
  ['PersistentVolumeClaim', Tier.Wiring],
  ['CronJob.batch', Tier.Workloads],
  ['ReplicationController', Tier.Workloads],
  ['HorizontalPodAutoscaler.autoscaling', Tier.Custom],
  ['Ingress.networking.k8s.io', Tier.Custom],
  ['MutatingWebhookConfiguration.admissionregistration.k8s.io', Tier.Extensions],
  ['ValidatingWebhookConfiguration.admissionregistration.k8s.io', Tier.Extensions],
  ['APIService.apiregistration.k8s.io', Tier.Extensions],
]);

/** Returns the tier of any object of a step. */
export function tiersWithin(objects: KubeObject[]): (object: KubeObject) => Tier {
  const extendedGroups = new Set(objects.filter(isExtension).flatMap(groupsServedBy));
  return (object) => {
    const known = TIERS.get(groupKindOf(object));
    if (known !== undefined) return known;
    if (hasPods(object)) return Tier.Workloads;
    // The token controller deletes a token whose account does not exist.
    if (object.type === 'kubernetes.io/service-account-token') return Tier.Wiring;
    if (isBuiltIn(object.apiVersion)) return Tier.Configuration;
    return extendedGroups.has(groupOf(object.apiVersion)) ? Tier.Extended : Tier.Custom;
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
  return TIERS.get(groupKindOf(object)) === Tier.Extensions;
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

const TIERS_PER_PHASE = 100;

/** An object's place in the whole Plan: by the depth of its step, then its phase's place in that step, then its tier. */
export function orderOf(depth: number, phase: number, tier: Tier): number {
  return (depth * MAX_STEPS + phase) * TIERS_PER_PHASE + tier;
}

export function tierAt(order: number): Tier {
  return order % TIERS_PER_PHASE;
}
