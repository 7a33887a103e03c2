import { kindsDefinedIn, readCapturedValues } from '../engine/index.js';
import { ApiError } from '../kube/errors.js';
import { inDependencyOrder } from '../plan/graph.js';
import { isForLater, without } from '../plan/hooks.js';
import { isSecret, KNOWN_AFTER_DEPLOY, lateValuesOf, withValues } from '../plan/late-values.js';
import type { Plan, Step } from '../plan/schema.js';
import { groupKindOf, type KubeObject } from '../protocol/objects.js';
import type { ClusterAccess } from './cluster.js';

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
