import { Values } from '../engine/compare/values.js';
import { isDefinition } from '../engine/kinds.js';
import { definedBy } from '../engine/opening/placement.js';
import { capturesFor } from '../engine/compare/captures.js';
import { PlanIndex } from '../engine/plan-index.js';
import { ApiError } from '../kube/errors.js';
import { inDependencyOrder } from '../plan/graph.js';
import { isSecret, KNOWN_AFTER_DEPLOY, lateValuesOf, withValues } from '../plan/late-values.js';
import type { Plan, Step } from '../plan/schema.js';
import { groupKindOf, type KubeObject } from '../protocol/objects.js';
import type { ClusterAccess } from './cluster.js';

/** Built-in kinds without a namespace. A deploy asks the cluster, but rendering may have none. */
const CLUSTER_WIDE =
  /^(Namespace|Node|PersistentVolume|Cluster\w+|\w+Class|CSI(Driver|Node)|VolumeAttachment|CustomResourceDefinition|APIService|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?|FlowSchema|PriorityLevelConfiguration|CertificateSigningRequest)$/;

/** A Plan's steps in order, with each object as it would be sent, less our marks. */
export async function renderSteps(plan: Plan, cluster: ClusterAccess): Promise<Step[]> {
  const definitions = plan.spec.steps.flatMap((step) => step.objects).filter(isDefinition) as KubeObject<{
    scope?: string;
  }>[];
  const scopes = new Map(definitions.map((each) => [definedBy(each), each.spec?.scope]));
  const values = await capturedValues(plan, cluster);
  const render = async (object: KubeObject, step: Step): Promise<KubeObject> => {
    const late = lateValuesOf(object);
    const filled =
      values && late.length > 0 && !isSecret(object)
        ? (await values.resolve(object)).object
        : withValues(
            object,
            late.map(([key]) => [key, KNOWN_AFTER_DEPLOY]),
          );
    const scope = scopes.get(groupKindOf(object)) ?? (CLUSTER_WIDE.test(object.kind) ? 'Cluster' : 'Namespaced');
    const namespace = object.metadata.namespace || (step.namespace ?? plan.metadata.namespace);
    return scope === 'Cluster' ? filled : { ...filled, metadata: { ...filled.metadata, namespace } };
  };
  const steps = inDependencyOrder(plan.spec.steps);
  return Promise.all(
    steps.map(async (step) => ({
      ...step,
      objects: await Promise.all(step.objects.map((each) => render(each, step))),
    })),
  );
}

/** Files that an earlier deploy captured, if the cluster is at hand. */
async function capturedValues(plan: Plan, cluster: ClusterAccess): Promise<Values | undefined> {
  if (!plan.spec.steps.some((step) => step.capture) || !cluster.optional) return undefined;
  const session = cluster.session(plan.metadata);
  try {
    const { record } = await session.records.read();
    const index = new PlanIndex({ plan, kind: plan.kind, facts: {}, secrets: [] });
    return new Values({ session, index, record, captures: capturesFor(plan, record, record.revisions) });
  } catch (error) {
    if (error instanceof ApiError) return undefined;
    throw error;
  }
}
