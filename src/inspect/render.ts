import type { ClusterAccess } from '../client/cluster.js';
import { kindsDefinedIn } from '../engine/decide/placement.js';
import { maskData, MASKED, maskOf } from '../engine/model/mask.js';
import { readCapturedValues } from '../engine/observe/objects.js';
import { ApiError } from '../kube/errors.js';
import { flattened, inDependencyOrder } from '../plan/graph.js';
import { isSecret, KNOWN_AFTER_DEPLOY, lateValuesOf, withValues } from '../plan/late-values.js';
import { isForLater, mapObjects, objectsIn, phasesOf, withSteps } from '../plan/phases.js';
import type { Plan, Step } from '../plan/schema.js';
import { groupKindOf, isMapping, type KubeObject } from '../protocol/objects.js';
import type { Problem } from '../protocol/problems.js';

/** Built-in kinds without a namespace. A deploy asks the cluster, but rendering may have none. */
const CLUSTER_WIDE =
  /^(Namespace|Node|PersistentVolume|Cluster\w+|\w+Class|CSI(Driver|Node)|VolumeAttachment|CustomResourceDefinition|APIService|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?|FlowSchema|PriorityLevelConfiguration|CertificateSigningRequest)$/;

const HIDDEN = 'values from SOPS files, and those of all Secrets, are shown as ***, so this cannot be applied';

/** A Plan's steps in order, with each object as it would be sent, less our marks. No deploy sends delete hooks or tests. */
export async function renderSteps(
  given: Plan,
  cluster: ClusterAccess,
  hidden: string[] = [],
): Promise<{ steps: Step[]; warnings: Problem[] }> {
  const plan = hidden.length > 0 ? concealed(given, hidden) : given;
  const defined = kindsDefinedIn(plan);
  const withCaptured = await capturedValues(plan, cluster);
  const render = (object: KubeObject, step: Step): KubeObject => {
    const unknown = lateValuesOf(object).map(([key]): [string, string] => [key, KNOWN_AFTER_DEPLOY]);
    const filled = withCaptured && !isSecret(object) ? withCaptured(object) : withValues(object, unknown);
    const isNamespaced = defined.get(groupKindOf(object))?.namespaced ?? !CLUSTER_WIDE.test(object.kind);
    const namespace = object.metadata.namespace || (step.namespace ?? plan.metadata.namespace);
    return isNamespaced ? { ...filled, metadata: { ...filled.metadata, namespace } } : filled;
  };
  const sequences = plan.spec.steps.map((step) => ({ ...step, phases: phasesOf(step, (phase) => !isForLater(phase)) }));
  // A chart's values and output may hold what is hidden.
  const steps = inDependencyOrder(flattened(sequences)).map(({ chart, rendering, ...step }) => ({
    ...step,
    objects: step.objects.map((each) => render(each, step)),
  }));
  return { steps, warnings: hidden.length > 0 ? [{ message: HIDDEN }] : [] };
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
function concealed(plan: Plan, decrypted: string[]): Plan {
  const mask = maskOf(
    decrypted,
    objectsIn(plan).map(({ metadata }) => metadata.name),
  );
  const exact = new Set(decrypted);
  const hide = (value: unknown): unknown => maskData(value, (text) => (exact.has(text) ? MASKED : mask(text)));
  const hideAll = (data: unknown): unknown =>
    isMapping(data)
      ? Object.fromEntries(
          Object.entries(data).map(([key, value]) => [mask(key), isMapping(value) ? hide(value) : MASKED]),
        )
      : data;
  const conceal = (object: KubeObject): KubeObject => {
    const {
      apiVersion,
      kind,
      metadata: { name, namespace, ...marks },
      ...content
    } = object;
    const fields = Object.entries(content).map(([key, value]): [string, unknown] => [
      key,
      (isSecret(object) && /^(d|stringD)ata$/.test(key) ? hideAll : hide)(value),
    ]);
    return {
      apiVersion,
      kind,
      metadata: { ...object.metadata, ...(hide(marks) as object) },
      ...Object.fromEntries(fields),
    };
  };
  return withSteps(
    plan,
    plan.spec.steps.map((step) => mapObjects(step, (objects) => objects.map(conceal))),
  );
}
