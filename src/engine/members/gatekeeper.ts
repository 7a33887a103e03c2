import { mapConcurrently } from '../../collections.js';
import { isSecret } from '../../plan/late-values.js';
import type { Gate, GateName } from '../../plan/members.js';
import { ActionFailure } from '../model/errors.js';
import { configOf } from '../model/pod-spec.js';
import { ask, podFor, type Answer } from './gates.js';
import type { Member } from './lineup.js';
import { Held, Rolling } from './rolling.js';

const QUESTION_MS = 30_000;
const SHORTEST_ACTION_MS = 500;

/** A question, which `--skip-gates` leaves out. */
export async function requirePass(rolling: Rolling, name: GateName, members: Member[]): Promise<void> {
  if (!rolling.members[name] || rolling.attempt.context.skipsGates) return;
  const answers = await mapConcurrently(members, (member) => askGate(rolling, name, member));
  const at = answers.findIndex(({ passed }) => !passed);
  if (at >= 0) await hold(rolling, name, members[at] as Member, answers[at] as Answer);
}

/** An action. It may take as long as the step's timeout, and `--skip-gates` tries it once. */
export async function perform(
  rolling: Rolling,
  name: GateName,
  member: Member,
  gate = rolling.members[name],
): Promise<void> {
  const { attempt } = rolling;
  if (!gate) return;
  if (rolling.refusals === 0) await rolling.report(new Held(member, `${name} is running`), { isBusy: true });
  const timeoutMs = attempt.context.skipsGates ? QUESTION_MS : Math.max(SHORTEST_ACTION_MS, attempt.patienceMs);
  await attempt.confirmLock();
  const answer = await askGate(rolling, name, member, name === 'beforeAdd' ? { ...gate, in: 'peer' } : gate, timeoutMs);
  if (answer.passed) return;
  if (!attempt.context.skipsGates) await hold(rolling, name, member, answer);
  attempt.warn(`${name} did not pass for member ${member.name}, and was skipped: ${await quoted(rolling, answer)}`);
}

export function askGate(
  rolling: Rolling,
  name: GateName,
  member: Member,
  gate = rolling.members[name] as Gate,
  timeoutMs = QUESTION_MS,
): Promise<Answer> {
  if (gate.in && rolling.lineup.length === 1 && !rolling.attempt.context.skipsGates)
    throw new ActionFailure({
      object: `member ${member.name}`,
      cause: `${name} runs in a peer, and there is no other member; to go on without it, pass --skip-gates REASON`,
    });
  return ask(rolling.attempt.access, {
    gate,
    member,
    pod: podFor(gate, member, rolling.lineup, rolling.refusals),
    timeoutMs,
  });
}

export async function hold(rolling: Rolling, name: GateName, member: Member, answer: Answer): Promise<never> {
  throw new Held(
    member,
    `${name} ${answer.passed === undefined ? 'gives no answer' : 'does not pass'}: ${await quoted(rolling, answer)}`,
    true,
  );
}

/** The end of what a gate said. It is masked before it is cut, or part of a secret could survive. */
async function quoted(rolling: Rolling, { seen }: Answer): Promise<string> {
  const secrets = rolling.lineup.flatMap(({ pod }) => (pod ? configOf(pod).filter(isSecret) : []));
  const text = (await rolling.attempt.masks(secrets)).text(seen).replace(/\s+/g, ' ');
  return text.length > 300 ? `…${text.slice(-300)}` : text;
}
