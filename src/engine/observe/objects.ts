import { mapConcurrently } from '../../collections.js';
import { ignoring } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import type { Plan } from '../../plan/schema.js';
import { groupKindOf, groupOf, isBuiltIn, keyOf, type KubeObject } from '../../protocol/objects.js';
import type { Revision } from '../../release/record.js';
import { configFor } from '../decide/manifests.js';
import { isTargetOf, mayBeAutoscaled } from '../decide/shared-fields.js';
import type { Live, Observed } from '../decide/snapshot.js';
import { capturesFor, sourcesOfValues, Values } from '../decide/values.js';
import { DEFINITION, isAutoscaler, isJob, scales, type Definition } from '../model/kinds.js';
import { gatesScaling } from '../model/members.js';
import { emptyPlan, PlanIndex, type PlanItem } from '../model/plan-index.js';
import { outcomeOf } from '../model/tasks.js';
import type { ReleaseAccess } from '../release-access.js';
import { listIn, readLive } from './live.js';

export interface Subject {
  index: PlanIndex;
  items: PlanItem[];
  /** The items' live objects, which have been read already. */
  live: Live;
  captures: Revision['captures'];
}

/** Reads what else comparing some objects depends on. For most objects, that is nothing. */
export async function observeObjects(access: ReleaseAccess, subject: Subject): Promise<Observed> {
  const { index, items, live, captures } = subject;
  const objects = items.flatMap((item) => [item, ...configFor(index, item)]).map(({ object }) => object);
  const sources = sourcesOfValues(index, objects);
  const known = new Set(items.map(({ key }) => key));
  const unread = sources.secrets.filter((ref) => !known.has(keyOf(ref)));
  const runOnce = items.flatMap(({ key, step }) => (step.run === 'once' && live.get(key)) || []);
  const [secrets, files, autoscaling, begunJobs] = await Promise.all([
    readLive(access.kube, unread),
    readFiles(access, captures, sources.steps),
    readAutoscaling(access, subject),
    begunAmong(access.kube, runOnce),
  ]);
  return { live: secrets.size > 0 ? new Map([...live, ...secrets]) : live, files, ...autoscaling, begunJobs };
}

/** Fills in the files that earlier deploys of a Plan have captured. It reads no Secret of the Plan's. */
export async function readCapturedValues(
  access: ReleaseAccess,
  plan: Plan,
): Promise<(object: KubeObject) => KubeObject> {
  const { record } = await access.records.read();
  const index = new PlanIndex({ ...emptyPlan(plan.metadata), plan });
  const captures = capturesFor(index, record, record.revisions);
  const files = await readFiles(access, captures, new Set(Object.keys(captures)));
  const values = new Values(index, record, { live: new Map(), files });
  return (object) => values.resolve(object).object;
}

async function readFiles(
  { store }: ReleaseAccess,
  captures: Revision['captures'],
  steps: ReadonlySet<string>,
): Promise<Observed['files']> {
  const wanted = Object.entries(captures).filter(([step]) => steps.has(step));
  const read = wanted.map(async ([step, { files }]) => [step, await store.get<Record<string, string>>(files)] as const);
  return new Map(await Promise.all(read));
}

/** The UIDs of the Jobs that have completed or are at work. One that never got a pod started has done nothing yet. */
export async function begunAmong(kube: Kube, objects: KubeObject[]): Promise<Observed['begunJobs']> {
  const hasBegun = async (job: KubeObject): Promise<boolean> => {
    if (outcomeOf(job)) return outcomeOf(job) === 'complete';
    const { namespace, uid } = job.metadata;
    const selection = { apiVersion: 'v1', kind: 'Pod', namespace, labelSelector: `controller-uid=${uid}` };
    const pods = await kube.list<KubeObject<unknown, { phase?: string }>>(selection);
    return pods.some(({ status }) => status?.phase === 'Running' || status?.phase === 'Succeeded');
  };
  const begun = await mapConcurrently(objects.filter(isJob), async (job) => ((await hasBegun(job)) ? [job] : []));
  return new Set(begun.flat().map(({ metadata }) => metadata.uid));
}

async function readAutoscaling(
  { kube, worker }: ReleaseAccess,
  { index, items, live }: Subject,
): Promise<Pick<Observed, 'autoscalers' | 'replicasPaths'>> {
  const differing = items.flatMap(({ key, step, object }) =>
    object.metadata.namespace && (mayBeAutoscaled(object, live.get(key)) || (gatesScaling(step) && scales(object)))
      ? [object]
      : [],
  );
  if (differing.length === 0) return { autoscalers: [], replicasPaths: new Map() };
  const planned = [...index.items.values()].map(({ object }) => object).filter(isAutoscaler);
  const kind = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' };
  const autoscalers = [...planned, ...((await listIn(kube, kind, differing).catch(ignoring(403))) ?? [])];
  const custom = differing.filter(
    (each) => !isBuiltIn(each.apiVersion) && autoscalers.some((it) => isTargetOf(it, each)),
  );
  const paths = await mapConcurrently(
    custom,
    async (each) => [groupKindOf(each), await replicasPathOf(worker, each)] as const,
  );
  return { autoscalers, replicasPaths: new Map(paths) };
}

async function replicasPathOf(kube: Kube, object: KubeObject): Promise<string> {
  const name = `${(await kube.discovery.resource(object)).name}.${groupOf(object.apiVersion)}`;

  const definition = await kube.get<Definition>({ ...DEFINITION, name }).catch(ignoring(403));
  const version = definition?.spec?.versions?.find((each) => object.apiVersion.endsWith(`/${each.name}`));
  return version?.subresources?.scale?.specReplicasPath ?? '.spec.replicas';
}
