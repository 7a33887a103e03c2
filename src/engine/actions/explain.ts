import { ApiError } from '../../kube/errors.js';
import type { Kube, Selection } from '../../kube/kube.js';
import { isSecret } from '../../plan/late-values.js';
import { labelOf, refOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { currentPodsOf, hasPods, readinessOf, type Trouble } from '../../readiness/index.js';
import type { FailureDetail } from '../model/errors.js';
import { configOf } from '../model/pod-spec.js';
import type { Attempt } from './attempt.js';
import { surroundingsOf, worstTrouble, type Surroundings } from './pod-monitor.js';

type Event = KubeObject & { involvedObject?: { uid?: string }; reason?: string; message?: string };

const LOG_LINES = 20;
const LONGEST_LINE = 400;
const MOST_EVENTS = 5;

/** Gathers all that tells why an object is not ready. What cannot be read is left out, since the cause matters more. */
export async function explain(
  attempt: Attempt,
  ref: ObjectRef,
  live: KubeObject | undefined,
  verdict: string,
  known?: Trouble,
): Promise<FailureDetail> {
  const object = labelOf(ref);
  if (!live) return { object, cause: verdict };
  const { kube } = attempt.access;
  const around = await readSurroundings(kube, live);
  const trouble = (hasPods(live) ? worstTrouble(live, around) : undefined) ?? known;
  const pods = currentPodsOf(live, around);
  const pod =
    pods.find(({ metadata }) => metadata.name === trouble?.pod) ??
    pods.find((each) => readinessOf(each).state !== 'ready');
  const container =
    trouble?.container ??
    (pod as KubeObject<{ containers: { name: string }[] }> | undefined)?.spec?.containers[0]?.name;

  // Lines are masked before they are cut, or part of a secret could survive.
  const { text: mask } = await attempt.masks(pod ? configOf(pod).filter(isSecret) : []);
  const owners = around.replicaSets.filter(({ metadata }) =>
    metadata.ownerReferences?.some(({ uid }) => uid === live.metadata.uid),
  );
  const uids = [live, pod, ...(pod ? [] : owners)].map((each) => each?.metadata.uid ?? 'none');
  const events = (around.events as Event[])
    .filter(({ involvedObject }) => uids.includes(involvedObject?.uid ?? ''))
    .map(({ reason, message = '' }) => `${reason}: ${message.trim()}`);
  const logs = pod && container ? await tailOf(kube, pod, container, trouble?.previous) : '';
  const lines = (texts: string[]): string[] => texts.map((text) => mask(text).slice(0, LONGEST_LINE));
  return {
    object,
    cause: [verdict, trouble && !verdict.includes(trouble.message) && trouble.message].filter(Boolean).join('; '),
    pod: pod?.metadata.name ?? trouble?.pod,
    container,
    exitCode: trouble?.exitCode,
    events: lines([...new Set(events)].slice(-MOST_EVENTS)),
    logs: logs ? lines(mask(logs).trimEnd().split('\n').slice(-LOG_LINES)) : [],
  };
}

async function readSurroundings(kube: Kube, live: KubeObject): Promise<Surroundings<KubeObject[]>> {
  const wanted = surroundingsOf(live);
  const list = async (selection: Selection, isUseful: boolean): Promise<KubeObject[]> =>
    (isUseful ? await kube.list(selection).catch(leftOut) : undefined) ?? [];
  const [pods, replicaSets, events] = await Promise.all([
    list(wanted.pods, hasPods(live)),
    list(wanted.replicaSets, live.kind === 'Deployment'),
    list(wanted.events, live.metadata.namespace !== undefined),
  ]);
  return { pods, replicaSets, events };
}

/** A container may restart between the reading of its state and of its logs, so the other run is tried too. */
async function tailOf(kube: Kube, pod: KubeObject, container: string, previous = false): Promise<string | undefined> {
  const read = async (previous: boolean): Promise<string | undefined> => {
    const text = await kube.logs(refOf(pod), { container, previous, tailLines: LOG_LINES }).catch(leftOut);
    return text?.startsWith('unable to retrieve container logs') ? undefined : text;
  };
  return (await read(previous)) || read(!previous);
}

function leftOut(error: unknown): undefined {
  if (!(error instanceof ApiError)) throw error;
}
