import { valueAt } from '../collections.js';
import type { Live } from '../engine/decide/snapshot.js';
import { lineupOf, type Member } from '../engine/members/lineup.js';
import { isDeployment, stepSummary } from '../engine/model/kinds.js';
import type { Masks } from '../engine/model/mask.js';
import { hasMembers } from '../engine/model/members.js';
import { isHelper, type PlanItem } from '../engine/model/plan-index.js';
import { listIn } from '../engine/observe/live.js';
import { safeText } from '../engine/redaction.js';
import { ReleaseAccess } from '../engine/release-access.js';
import { hasCode } from '../kube/errors.js';
import { labelOf, refOf, type KubeObject } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { containersOf, type Pod } from '../readiness/pod.js';
import { conditionIf } from '../readiness/status.js';
import { delayOf, troubleOf } from '../readiness/trouble.js';
import type { Verdict } from '../readiness/verdict.js';
import type { Roll } from '../release/record.js';
import { infoOf, type RevisionInfo } from '../release/summaries.js';
import { readHealth, type StepHealth } from './health.js';
import { isPodOf, workloadsOf } from './logs.js';
import { readRelease, readSummarizedStatus } from './releases.js';
export interface PodDetails {
  name: string;
  state: 'ready' | 'completed' | 'waiting' | 'failed' | 'stopping';
  restarts: number;
  node?: string;
  message?: string;
}

export interface MemberDetails extends Pick<Member, 'name' | 'course' | 'isUp' | 'isOutdated'> {
  /** These two are known only during a roll. */
  isInHand: boolean;
  isLeader: boolean;
}

export interface StepDetails {
  name: string;
  objects: (Verdict & { object: string })[];
  pods: PodDetails[];
  members: MemberDetails[];
}

export interface ReleaseDetails {
  revision: RevisionInfo;
  /** With its helpers and hooks. `unready` is the first reason why a lasting object is not ready. */
  steps: { name: string; needs: string[]; summary: string; unready?: string }[];
  step?: StepDetails;
  /** Why the release's Plan could not be read. The steps are then known only by their objects. */
  refusal?: string;
}

const MOST_LISTED = 200;

export async function readDetails(access: ReleaseAccess, name: string | undefined): Promise<ReleaseDetails> {
  try {
    return await readWhole(access, name);
  } catch (error) {
    const status = hasCode(error, 403) && (await readSummarizedStatus(access));
    if (!status) throw error;
    const steps = status.steps.map((step) => ({
      name: step.name,
      needs: [],
      summary: step.summary,
      unready: unreadyIn(step),
    }));
    const objects = status.steps.find((step) => step.name === name)?.unready;
    return {
      revision: status.revision,
      steps,
      step: name && objects ? { name, objects, pods: [], members: [] } : undefined,
      refusal: messageOf(error),
    };
  }
}

async function readWhole(access: ReleaseAccess, name: string | undefined): Promise<ReleaseDetails> {
  const { record, last } = await readRelease(access);
  const { steps: healths, index, live, masks, verdictOn } = await readHealth(access, record, last);
  const byName = new Map(healths.map((each) => [each.name, each]));
  const steps = [...index.steps.values()].map((step) => ({
    name: step.name,
    needs: step.needs,
    summary: masks.parameters(stepSummary(step)),
    unready: unreadyIn(byName.get(step.name)),
  }));
  const step = index.steps.get(name ?? '');
  if (!step) return { revision: infoOf(last), steps };

  const workloads = workloadsOf(index, step.name)
    .filter((item) => item.step === step)
    .map(({ object }) => object);
  const pods = await listIn(access.kube, { apiVersion: 'v1', kind: 'Pod' }, workloads);
  const own = (pods as Pod[]).filter((pod) => workloads.some((workload) => isPodOf(workload, pod)));
  const passing = {
    state: 'ready',
    message: isHelper(step) ? 'a helper, which exists only during a run' : 'a hook',
  } as const;
  const objects = index
    .itemsOf(step)
    .map((item) =>
      byName.has(step.name) ? verdictOn(item) : { object: masks.parameters(labelOf(item.object)), ...passing },
    );
  return {
    revision: infoOf(last),
    steps,
    step: {
      name: step.name,
      objects: troubledFirst(objects),
      pods: troubledFirst(own.map((pod) => detailsOfPod(pod, masks))),
      members: await readMembers(access, index.itemsOf(step), record.rolls?.[step.name], { live, pods }),
    },
  };
}

function unreadyIn(health: StepHealth | undefined): string | undefined {
  const [first] = health?.unready ?? [];
  return first && `${first.object}: ${first.message}`;
}

function troubledFirst<Item extends { state: string }>(items: Item[]): Item[] {
  const isFine = ({ state }: Item): number => Number(state === 'ready' || state === 'completed');
  return items.toSorted((a, b) => isFine(a) - isFine(b)).slice(0, MOST_LISTED);
}

function detailsOfPod(pod: Pod, masks: Masks): PodDetails {
  const { metadata, status } = pod;
  const trouble = troubleOf(pod, []);
  const message = trouble?.message ?? delayOf(pod);
  const state =
    status?.phase === 'Succeeded'
      ? 'completed'
      : metadata.deletionTimestamp
        ? 'stopping'
        : conditionIf(pod, 'Ready')
          ? 'ready'
          : status?.phase === 'Failed'
            ? 'failed'
            : 'waiting';
  return {
    name: masks.parameters(metadata.name),
    state,
    restarts: containersOf(pod).reduce((sum, { restartCount = 0 }) => sum + restartCount, 0),
    node: valueAt(pod, ['spec', 'nodeName']) as string | undefined,
    message: message && safeText(message, masks.text),
  };
}

async function readMembers(
  { kube }: ReleaseAccess,
  items: PlanItem[],
  roll: Roll | undefined,
  { live, pods }: { live: Live; pods: KubeObject[] },
): Promise<MemberDetails[]> {
  const planned = items.filter(hasMembers);
  const workloads = roll?.workloads ?? Object.fromEntries(planned.map(({ key, object }) => [key, refOf(object)]));
  const replicaSets = await listIn(
    kube,
    { apiVersion: 'apps/v1', kind: 'ReplicaSet' },
    planned.map(({ object }) => object).filter(isDeployment),
  );
  return lineupOf({ workloads }, { workloads: [...live.values()], pods, replicaSets }).map(
    ({ id, name, course, isUp, isOutdated }) => ({
      name,
      course,
      isUp,
      isOutdated,
      isInHand: roll?.inHand.includes(id) ?? false,
      isLeader: roll?.leaders.includes(id) ?? false,
    }),
  );
}
