import type { ClusterAccess } from '../client/cluster.js';
import { kindsDefinedIn } from '../engine/decide/placement.js';
import { MASKED, maskOf } from '../engine/model/mask.js';
import { readCapturedValues } from '../engine/observe/objects.js';
import { ApiError } from '../kube/errors.js';
import { inDependencyOrder } from '../plan/graph.js';
import { isSecret, KNOWN_AFTER_DEPLOY, lateValuesOf, withValues } from '../plan/late-values.js';
import { isForLater, without } from '../plan/phases.js';
import type { Plan, Step } from '../plan/schema.js';
import { groupKindOf, isMapping, type KubeObject } from '../protocol/objects.js';

/** Built-in kinds without a namespace. A deploy asks the cluster, but rendering may have none. */
const CLUSTER_WIDE =
  /^(Namespace|Node|PersistentVolume|Cluster\w+|\w+Class|CSI(Driver|Node)|VolumeAttachment|CustomResourceDefinition|APIService|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?|FlowSchema|PriorityLevelConfiguration|CertificateSigningRequest)$/;

/** A Plan's steps in order, with each object as it would be sent, less our marks. No deploy sends delete hooks or tests. */
export async function renderSteps(plan: Plan, cluster: ClusterAccess): Promise<Step[]> {
  const defined = kindsDefinedIn(plan);
  const withCaptured = await capturedValues(plan, cluster);
  const render = (object: KubeObject, step: Step): KubeObject => {
    const unknown = lateValuesOf(object).map(([key]): [string, string] => [key, KNOWN_AFTER_DEPLOY]);
    const filled = withCaptured && !isSecret(object) ? withCaptured(object) : withValues(object, unknown);
    const isNamespaced = defined.get(groupKindOf(object))?.namespaced ?? !CLUSTER_WIDE.test(object.kind);
    const namespace = object.metadata.namespace || (step.namespace ?? plan.metadata.namespace);
    return isNamespaced ? { ...filled, metadata: { ...filled.metadata, namespace } } : filled;
  };
  return inDependencyOrder(without(plan.spec.steps, isForLater)).map((step) => ({
    ...step,
    objects: step.objects.map((each) => render(each, step)),
  }));
}

/** Fills in the files that an earlier deploy captured, if the cluster is at hand. */
async function capturedValues(
  plan: Plan,
  cluster: ClusterAccess,
): Promise<((object: KubeObject) => KubeObject) | undefined> {
  if (!plan.spec.steps.some((step) => step.capture) || !cluster.optional) return undefined;
  return readCapturedValues(cluster.access(plan.metadata), plan).catch((error: unknown) => {
    if (error instanceof ApiError) return undefined;
    throw error;
  });
}

/** A Plan to show, without what was decrypted for it. A chart may encode a value at will, so every Secret is hidden. */
export function concealed(plan: Plan, decrypted: string[]): Plan {
  const names = plan.spec.steps.flatMap(({ objects }) => objects.map(({ metadata }) => metadata.name));
  const mask = maskOf(decrypted, names);
  const exact = new Set(decrypted);

  const hide = (value: unknown, hidesAll = false): unknown => {
    if (Array.isArray(value)) return value.map((item) => hide(item));
    if (isMapping(value))
      return Object.fromEntries(Object.entries(value).map(([key, part]) => [mask(key), hide(part, hidesAll)]));
    if (typeof value !== 'string' && typeof value !== 'number') return value;
    if (hidesAll || exact.has(String(value))) return MASKED;
    return typeof value === 'string' ? mask(value) : value;
  };
  const conceal = (object: KubeObject): KubeObject => {
    const { apiVersion, kind, metadata, ...content } = object;
    const { name, namespace, ...marks } = metadata;
    const fields = Object.entries(content).map(([key, value]): [string, unknown] => [
      key,
      hide(value, isSecret(object) && (key === 'data' || key === 'stringData')),
    ]);
    return { apiVersion, kind, metadata: { ...metadata, ...(hide(marks) as object) }, ...Object.fromEntries(fields) };
  };
  const steps = plan.spec.steps.map((step) => ({ ...step, objects: step.objects.map(conceal) }));
  return { ...plan, spec: { ...plan.spec, steps } };
}
