import { mapConcurrently } from '../../collections.js';
import { isTransient } from '../../kube/errors.js';
import type { Selection } from '../../kube/kube.js';
import { labelOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { ReleaseRecord, Roll } from '../../release/record.js';
import { createSuccessor } from '../actions/successor.js';
import { unfinishedRolls, withRoll } from '../decide/members.js';
import { withEntry } from '../decide/record.js';
import { ReleaseAccess } from '../release-access.js';
import { ask, podFor } from './gates.js';
import { lineupOf, selectionsOf } from './lineup.js';

const TRIES = 5;
const TRY_MS = 20_000;
const PAUSE_MS = 1000;

/** Leaves a run's members stable, if it ends midway: takes back a drain, and gives pods their StatefulSet back. */
export async function stabilize(access: ReleaseAccess, record: ReleaseRecord, runId: string): Promise<Problem[]> {
  const update = (change: (record: ReleaseRecord) => ReleaseRecord): Promise<unknown> =>
    access.records.update(change, () => access.lock.confirm(runId));
  const warnings: string[] = [];

  for (const [key, { successor }] of Object.entries(record.objects)) {
    if (!successor) continue;
    if (await persistently(access, () => createSuccessor(access.kube, successor)))
      await update((current) => withEntry(current, key, { uid: undefined, successor: undefined }));
    else warnings.push(`the pods of ${labelOf(successor)} run without it, until the next deploy makes it again`);
  }

  for (const [step, roll] of Object.entries(record.rolls ?? {})) {
    if (!roll.drain || roll.runId !== runId) continue;
    if (await persistently(access, (round) => cancelDrain(access, roll, round)))
      await update((current) => withRoll(current, step, { ...roll, drain: undefined }));
    else
      warnings.push(
        `step ${step}: cancelRemove did not pass, so a member is still drained; the next deploy or rollback sees to it`,
      );
  }
  return [
    ...warnings,
    ...unfinishedRolls(record).map((each) => `${each}. A deploy goes on from there, and a rollback returns`),
  ].map((message) => ({ message }));
}

async function cancelDrain(access: ReleaseAccess, roll: Roll, round: number): Promise<boolean> {
  const { member: id, cancel: gate } = roll.drain ?? {};
  if (!gate) return true;
  const list = async (selections: Selection[]): Promise<KubeObject[]> =>
    (await mapConcurrently(selections, (each) => access.kube.list(each))).flat();
  const { workloads, pods, replicaSets } = selectionsOf(roll);
  const lineup = lineupOf(roll, {
    workloads: await list(workloads),
    pods: await list(pods),
    replicaSets: await list(replicaSets),
  });
  const member = lineup.find((each) => each.id === id && each.course === 'leaves');
  if (!member) return true;
  const { passed = false } = await ask(access, {
    gate,
    member,
    pod: podFor(gate, member, lineup, round),
    timeoutMs: TRY_MS,
  });
  return passed;
}

/** The run must end and free its release, so this gives up soon. */
async function persistently(access: ReleaseAccess, task: (round: number) => Promise<boolean>): Promise<boolean> {
  for (let round = 0; round < TRIES; round++) {
    const isDone = await task(round).catch((error: unknown) => {
      if (isTransient(error)) throw error;
      return false;
    });
    if (isDone) return true;
    await access.sleep(PAUSE_MS);
  }
  return false;
}
