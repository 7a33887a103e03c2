import type { V1Container } from '@kubernetes/client-node';
import { hasCode } from '../../kube/errors.js';
import { Kube } from '../../kube/kube.js';
import { forMember, type Gate } from '../../plan/members.js';
import { refOf } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import { judgeReply } from '../../readiness/measurements.js';
import type { Pod } from '../../readiness/pod.js';
import { askThroughApiServer, Refused } from '../checks/requests.js';
import { ActionFailure } from '../model/errors.js';
import { ReleaseAccess } from '../release-access.js';
import type { Member } from './lineup.js';

export interface Answer {
  /** Absent if there was no answer, which is neither yes nor no. */
  passed?: boolean;
  /** It has not been masked. */
  seen: string;
}

export interface Question {
  gate: Gate;
  member: Pick<Member, 'name' | 'ordinal'>;
  /** The member's own, or a peer's. */
  pod: Pod | undefined;
  timeoutMs: number;
}

/** A shell's statuses for a command that it cannot run, and those of one that was killed. */
const NO_VERDICT = [126, 127, 137, 143];
const MOST_OUTPUT_BYTES = 64 * 1024;

/** Asks a gate once. It throws only if the run may not ask. */
export async function ask({ kube, call }: ReleaseAccess, question: Question): Promise<Answer> {
  const { gate, pod } = question;
  if (!pod) return { seen: gate.in ? 'no other member is ready to ask' : 'the member has no pod' };
  try {
    return await (gate.exec ? run(kube, pod, gate.exec, question) : request(kube, pod, question, call.signal));
  } catch (error) {
    call.signal?.throwIfAborted();
    if (error instanceof Refused || hasCode(error, 403)) throw new ActionFailure({ cause: error.message });
    return { seen: messageOf((error as Error).cause ?? error) || messageOf(error) };
  }
}

/** The pod that a gate runs in. Each try takes another peer, since one may hang. */
export function podFor(gate: Gate, member: Member, lineup: Member[], round: number): Pod | undefined {
  if (!gate.in) return member.pod;
  const peers = lineup.filter((each) => each.id !== member.id && each.isSettled);
  const staying = peers.filter(({ course }) => course === 'stays');
  const choice = staying.length > 0 ? staying : peers;
  return choice[round % choice.length]?.pod;
}

async function run(kube: Kube, pod: Pod, command: string[], { gate, member, timeoutMs }: Question): Promise<Answer> {
  const container = gate.container ?? containersIn(pod)[0]?.name ?? '';
  const filled = command.map((argument) => forMember(argument, member));
  const { stdout, stderr, exitCode, failure } = await kube.exec(refOf(pod), container, filled, {
    timeoutMs,
    mostBytes: MOST_OUTPUT_BYTES,
  });
  if (exitCode === undefined) return { seen: failure ?? '' };
  const seen = [`${stdout.toString()}\n${stderr}`.trim(), `(exit status ${exitCode})`].filter(Boolean).join(' ');
  return NO_VERDICT.includes(exitCode) ? { seen } : { passed: exitCode === 0, seen };
}

async function request(
  kube: Kube,
  pod: Pod,
  { gate, member, timeoutMs }: Question,
  cancelled?: AbortSignal,
): Promise<Answer> {
  const { port: given, path = '/', scheme, method } = gate.http as NonNullable<Gate['http']>;
  // The proxy knows no port of a pod by its name.
  const named = containersIn(pod)
    .flatMap(({ ports = [] }) => ports)
    .find(({ name }) => name === given);
  const port = typeof given === 'number' ? given : named?.containerPort;
  if (port === undefined) throw new Refused(`pod ${pod.metadata.name} has no port named "${given}"`);
  const signal = AbortSignal.any(
    [cancelled ?? [], Number.isFinite(timeoutMs) ? AbortSignal.timeout(timeoutMs) : []].flat(),
  );
  const { name, namespace } = pod.metadata;
  const endpoint = { resource: 'pods', name, namespace, port, scheme, path: forMember(path, member) } as const;
  const { outcome, seen, isUnclear } = judgeReply(
    gate,
    await askThroughApiServer(kube, endpoint, { headers: {}, signal, method }),
  );
  return isUnclear ? { seen } : { passed: outcome === 'passed', seen };
}

function containersIn({ spec }: Pod): V1Container[] {
  return (spec?.containers ?? []) as V1Container[];
}
