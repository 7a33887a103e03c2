import { remembered, valueAt } from '../../collections.js';
import { isSecret } from '../../plan/late-values.js';
import { refOf } from '../../protocol/objects.js';
import { formatDuration, listSome } from '../../protocol/text.js';
import { delayOf } from '../../readiness/trouble.js';
import { explain } from '../actions/explain.js';
import { ActionFailure, StillWaiting } from '../model/errors.js';
import { isStatefulSet } from '../model/kinds.js';
import { configOf, unprobedContainersOf } from '../model/pod-spec.js';
import { requirePass } from './gatekeeper.js';
import { incarnationOf, isPending, type Member } from './lineup.js';
import { Held, Rolling } from './rolling.js';

/** How long a pod must keep running, if neither a probe nor a gate says whether it works. */
const PROOF_MS = 5000;

/** No member is touched while another is down, whoever has brought that down. */
export async function requireAllRecovered(rolling: Rolling): Promise<void> {
  const { attempt, roll } = rolling;
  const counts = ({ id, course }: Member): boolean =>
    (course === 'stays' || course === 'has-left') && (!attempt.context.skipsGates || roll.inHand.includes(id));
  const members = rolling.lineup.filter(counts);
  const unsettled = members.filter(({ course, isSettled }) => course === 'has-left' || !isSettled);
  if (unsettled[0]) await waitFor(rolling, unsettled.find(({ id }) => roll.inHand.includes(id)) ?? unsettled[0]);

  const fresh = members.filter((member) => roll.recovered[member.id] !== incarnationOf(member));
  requireProof(rolling, fresh);
  await requirePass(rolling, 'recovered', fresh);
  const pending = rolling.lineup.filter(isPending).map(({ id }) => id);
  const inHand = roll.inHand.filter((id) => pending.includes(id));
  if (fresh.length === 0 && inHand.length === roll.inHand.length && pending.length === roll.left) return;
  const recovered = {
    ...roll.recovered,
    ...Object.fromEntries(fresh.map((member) => [member.id, incarnationOf(member)])),
  };
  await rolling.record({ recovered, inHand, left: pending.length, total: Math.max(roll.total, pending.length) });
}

export async function waitFor(rolling: Rolling, member: Member): Promise<never> {
  const { course, pod, live } = member;
  if (course === 'has-left' || pod?.metadata.deletionTimestamp) throw new Held(member, 'its pod is stopping');
  const finding = pod && rolling.monitor.on(pod);
  const { inHand } = rolling.roll;
  const down = rolling.lineup
    .filter(({ id, course, isUp }) => course === 'stays' && !isUp && !inHand.includes(id))
    .map(({ name }) => name);
  const halt = down.length > 0 && `no other member may stop while these are down: ${listSome(down)}`;
  const state =
    [inHand.includes(member.id) && 'it is not ready', halt].filter(Boolean).join(', and ') || 'it is not ready';
  if (pod && (finding?.isFinal || (rolling.attempt.input.isLastLook && rolling.attempt.patienceMs <= 0))) {
    const detail = {
      ...(await explain(rolling.attempt, refOf(pod), pod, state, finding?.trouble)),
      object: rolling.nameOf(member),
    };
    throw finding?.isFinal ? new ActionFailure(detail) : new StillWaiting(detail);
  }
  if (pod && finding) await rolling.attempt.masks(configOf(pod).filter(isSecret));
  const why = finding?.trouble.message ?? (pod ? delayOf(pod) : live ? 'it has no pod' : 'it does not exist');
  throw new Held(member, [state, why].filter(Boolean).join('; '));
}

function requireProof(rolling: Rolling, members: Member[]): void {
  for (const member of members) {
    const { pod, live } = member;
    const isUnproven =
      pod &&
      !(rolling.members.recovered && !rolling.attempt.context.skipsGates) &&
      unprobedContainersOf(pod).length >= (pod.spec?.containers?.length ?? 0);
    // A Deployment keeps to its own minReadySeconds.
    const leastMs = Math.max(
      isUnproven ? PROOF_MS : 0,
      live && isStatefulSet(live) ? Number(valueAt(live, ['spec', 'minReadySeconds']) ?? 0) * 1000 : 0,
    );
    const upMs = Date.now() - remembered(rolling.upSince, incarnationOf(member), Date.now);
    if (upMs < leastMs) throw new Held(member, `it has yet to stay ready for ${formatDuration(leastMs)}`);
  }
}
