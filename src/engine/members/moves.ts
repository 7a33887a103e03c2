import { hasCode, ignoring } from '../../kube/errors.js';
import { keyOf, labelOf, refOf } from '../../protocol/objects.js';
import type { Pod } from '../../readiness/pod.js';
import { deleteAndWait } from '../actions/delete-objects.js';
import { mustOutlive } from '../decide/cascades.js';
import { ActionFailure } from '../model/errors.js';
import { CLAIM, isDeployment, isStatefulSet } from '../model/kinds.js';
import { claimsOfMembers } from '../model/members.js';
import { replicasOf } from '../model/pod-spec.js';
import { listIn, readLive } from '../observe/live.js';
import { withinBudgets } from './budgets.js';
import { perform, requirePass } from './gatekeeper.js';
import type { Member } from './lineup.js';
import { waitFor } from './recovery.js';
import { Held, Rolling } from './rolling.js';

export async function restart(rolling: Rolling, group: Member[]): Promise<void> {
  rolling.announce(group[0] as Member, 'is to restart');
  const members = await requireBudget(rolling, group);
  await requirePass(rolling, 'mayStop', members);
  await rolling.record({ inHand: members.map(({ id }) => id) });
  for (const member of members) await perform(rolling, 'beforeStop', member);
  // The gates may have taken long.
  const upBefore = new Set(
    rolling.lineup.flatMap(({ id, isUp }) => (isUp && !rolling.roll.inHand.includes(id) ? id : [])),
  );
  rolling.look();
  const fallen = rolling.lineup.find(({ id, isUp }) => upBefore.has(id) && !isUp);
  if (fallen && !rolling.attempt.context.skipsGates) await waitFor(rolling, fallen);
  await stop(rolling, members);
}

export async function stop(rolling: Rolling, members: Member[]): Promise<void> {
  const { attempt } = rolling;
  const { kube } = attempt.access;
  await rolling.workloads.update(members.filter(({ workload }) => isDeployment(workload)));
  for (const member of members.filter(({ workload }) => isStatefulSet(workload))) {
    const pod = member.pod as Pod;
    await attempt.confirmLock();
    const stopping =
      member.isUp && !attempt.context.skipsGates
        ? kube.evict(pod)
        : kube.delete(refOf(pod), { uid: pod.metadata.uid }).catch(ignoring(409));
    await stopping.catch((error: unknown) => {
      throw hasCode(error, 429) ? new Held(member, error.message, true) : error;
    });
    rolling.stopped.add(pod.metadata.uid);
    attempt.wrote++;
  }
}

export async function add(rolling: Rolling, member: Member): Promise<void> {
  rolling.announce(member, 'is to be added');
  const { live, workload } = member;
  const isFirst = !rolling.lineup.some(({ course }) => course === 'stays' || course === 'leaves');
  // With no member to ask, they start together, as in a first install.
  const joining = isFirst ? rolling.lineup.filter(({ course }) => course === 'joins') : [member];
  await rolling.record({ inHand: joining.map(({ id }) => id) });
  await deleteLeftovers(rolling, joining);
  if (!isFirst) await perform(rolling, 'beforeAdd', member);
  if (!isFirst && isStatefulSet(workload)) await rolling.workloads.resize(member, (replicasOf(live) ?? 0) + 1);
  else await rolling.workloads.update([...new Map(joining.map((each) => [each.key, each])).values()]);
}

async function deleteLeftovers(rolling: Rolling, joining: Member[]): Promise<void> {
  const { attempt } = rolling;
  const sets = joining.flatMap(({ name, live }) => (live && isStatefulSet(live) ? [{ name, live }] : []));
  const claims = await listIn(
    attempt.access.kube,
    CLAIM,
    sets.map(({ live }) => live),
  );
  const leftovers = sets.flatMap(({ name, live }) =>
    claimsOfMembers(live, [name], claims)
      .filter((claim) => !attempt.index.items.has(keyOf(claim)))
      .map((claim) => ({ claim, live })),
  );
  if (leftovers.length === 0) return;
  const { objects: entries } = await attempt.readRecord({ isFresh: false });
  const kept = leftovers.find(
    ({ claim, live }) =>
      !attempt.context.deletesClaims || mustOutlive(live, claim, { release: attempt.access.release, entries }),
  );
  if (kept)
    throw new ActionFailure({
      object: labelOf(kept.live),
      cause: `a new member would start on the data in ${labelOf(kept.claim)}`,
    });
  // The watch may not show yet that an earlier attempt has added the member, whose claim this would then be.
  const now = await readLive(
    attempt.access.kube,
    leftovers.map(({ live }) => refOf(live)),
  );
  if (leftovers.some(({ live }) => replicasOf(now.get(keyOf(live))) !== replicasOf(live)))
    throw new Held(undefined, 'its size has just changed');
  await attempt.confirmLock();
  await deleteAndWait(
    attempt,
    leftovers.map(({ claim }) => claim),
  );
}

export async function remove(rolling: Rolling, member: Member): Promise<void> {
  rolling.announce(member, 'is to be removed');
  if (rolling.roll.drain?.member !== member.id) {
    await requireBudget(rolling, [member]);
    await rolling.record({ inHand: [member.id], drain: { member: member.id, cancel: rolling.members.cancelRemove } });
  }
  if (!rolling.roll.drain?.hasRun) {
    await perform(rolling, 'beforeRemove', member);
    await rolling.record({ drain: { member: member.id, cancel: rolling.members.cancelRemove, hasRun: true } });
  }
  await rolling.attempt.confirmLock();
  await requirePass(rolling, 'mayRemove', [member]);
  await rolling.workloads.resize(member, (replicasOf(member.live) ?? 1) - 1);
}

/** An earlier run may have ended without taking its drain back. */
export async function cancelAbandonedDrain(rolling: Rolling): Promise<void> {
  const { drain } = rolling.roll;
  const member = rolling.lineup.find(({ id }) => id === drain?.member);
  if (!drain || member?.course === 'leaves') return;
  if (member?.course === 'stays') await perform(rolling, 'cancelRemove', member, drain.cancel);
  await rolling.record({ drain: undefined });
}

async function requireBudget(rolling: Rolling, members: Member[]): Promise<Member[]> {
  if (rolling.attempt.context.skipsGates) return members;
  const { allowed, spent } = await withinBudgets(rolling.attempt.access.kube, members);
  if (allowed.length === 0) throw new Held(members[0], `${spent} allows no disruption`, true);
  return allowed;
}
