import { valueAt } from '../../collections.js';
import type { Step } from '../../plan/schema.js';
import type { Roll, RolledWorkload } from '../../release/record.js';
import { Attempt } from '../actions/attempt.js';
import { WatchSet } from '../actions/watch-set.js';
import { withRoll } from '../decide/members.js';
import { replicasOf } from '../model/pod-spec.js';
import { perform } from './gatekeeper.js';
import { incarnationOf, isPending, type Member } from './lineup.js';
import { add, cancelAbandonedDrain, remove, restart, stop } from './moves.js';
import { nextGroup } from './order.js';
import { requireAllRecovered } from './recovery.js';
import { Held, Rolling, updateRevisionOf } from './rolling.js';

/**
 * Takes a step's members to what the Plan says. Each move follows from the cluster and the record, and none from
 * memory, so any worker can make the next.
 */
export async function rollMembers(attempt: Attempt, step: Step): Promise<void> {
  const watches = new WatchSet(attempt.access);
  await run(new Rolling(attempt, step, watches)).finally(() => watches.close());
}

async function run(rolling: Rolling): Promise<void> {
  const earlier = (await rolling.attempt.readRecord()).rolls?.[rolling.step.name];
  if (earlier?.runId === rolling.attempt.context.runId) rolling.roll = earlier;
  const hasWork = earlier?.runId === rolling.attempt.context.runId || (await begin(rolling, earlier));
  while (hasWork && (await rolling.patiently(() => move(rolling))));
  if (rolling.step.borrowsMembers) await rolling.workloads.letGo();
  if (hasWork) await rolling.attempt.updateRecord((record) => withRoll(record, rolling.step.name, undefined));
}

/** Returns whether there is anything to do. The members that are down now are the only ones to go without a gate. */
async function begin(rolling: Rolling, earlier: Roll | undefined): Promise<boolean> {
  const workloads = await rolling.patiently(() => rolling.workloads.prepare());
  const { runId } = rolling.attempt.context;
  rolling.roll = { runId, workloads, recovered: {}, leaders: [], inHand: [], total: 0, left: 0 };
  await rolling.patiently(() => Promise.resolve(rolling.look()));
  for (const { key, live } of rolling.lineup)
    if (live && valueAt(live, ['spec', 'updateStrategy', 'type']) === 'OnDelete')
      workloads[key] = { ...(workloads[key] as RolledWorkload), revision: updateRevisionOf(live) };
  await rolling.patiently(() => Promise.resolve(rolling.look()));

  const pending = rolling.lineup.filter(isPending);
  if (pending.length === 0 && !earlier) return false;
  // A member that an earlier run has updated must still show that it has recovered.
  const known = rolling.lineup.map(
    (member) =>
      [
        member.id,
        !earlier || member.isOutdated ? incarnationOf(member) : (earlier.recovered[member.id] ?? ''),
      ] as const,
  );
  const down = pending.filter(({ course, isUp }) => course === 'stays' && !isUp).map(({ id }) => id);
  await rolling.record({
    recovered: Object.fromEntries(known),
    inHand: [...new Set([...down, ...(earlier?.inHand ?? [])])],
    drain: earlier?.drain && { ...earlier.drain, hasRun: undefined },
    total: pending.length,
    left: pending.length,
  });
  return true;
}

/** Returns whether there is more to do. */
async function move(rolling: Rolling): Promise<boolean> {
  rolling.look();
  await cancelAbandonedDrain(rolling);
  const { inHand } = rolling.roll;
  const down = rolling.lineup.filter(
    (each) => inHand.includes(each.id) && each.course === 'stays' && each.isOutdated && !each.isUp,
  );
  if (down.length > 0) await stop(rolling, down);
  else {
    await requireAllRecovered(rolling);
    const joining = rolling.lineup.find(({ course }) => course === 'joins');
    const leaving =
      rolling.lineup.find(({ id, course }) => id === rolling.roll.drain?.member && course === 'leaves') ??
      rolling.lineup.findLast(({ course }) => course === 'leaves');
    if (joining) await add(rolling, joining);
    else if (leaving) await remove(rolling, leaving);
    else if (rolling.lineup.some(isPending)) await restart(rolling, await nextGroup(rolling));
    else return finish(rolling).then(() => false);
  }
  return true;
}

async function finish(rolling: Rolling): Promise<void> {
  const isCounting = ({ live, workload }: Member): boolean =>
    workload.revision !== undefined && valueAt(live, ['status', 'updatedReplicas']) !== replicasOf(live);
  const staying = rolling.lineup.filter(({ course }) => course === 'stays');
  if (staying.some(isCounting) && staying.every(({ isSettled }) => isSettled))
    throw new Held(undefined, 'Kubernetes has yet to count the last member');
  if (staying[0]) await perform(rolling, 'afterAll', staying[0]);
}
