import type { KubeObject } from '../protocol/objects.js';
import { count } from '../protocol/text.js';
import {
  containersOf,
  hasFinishedWork,
  isSidecar,
  restartPolicyOf,
  runsToCompletion,
  type ContainerStatus,
  type Pod,
  type Termination,
} from './pod.js';
import { because, conditionIf } from './status.js';

export interface Trouble {
  /** `fatal` fails a step at once, `persistent` after its grace period; `passing` only explains the wait. */
  severity: 'fatal' | 'persistent' | 'passing';
  message: string;
  pod?: string;
  container?: string;
  exitCode?: number;
  /** Whether the logs that tell why are those of the container's previous run. */
  previous?: boolean;
}

/** A trouble whose message still lacks its subject, the pod's name. */
type Finding = Omit<Trouble, 'pod'>;

const SEVERITIES = ['fatal', 'persistent', 'passing'];

const WAITING_REASONS = new Map<string | undefined, [Trouble['severity'], string]>([
  ['InvalidImageName', ['fatal', 'has an invalid image name']],
  ['ErrImagePull', ['persistent', 'cannot pull its image']],
  ['ImagePullBackOff', ['persistent', 'cannot pull its image']],
  ['ErrImageNeverPull', ['persistent', 'cannot pull its image']],
  ['ImageInspectError', ['persistent', 'cannot pull its image']],
  ['RegistryUnavailable', ['persistent', 'cannot pull its image']],
  ['SignatureValidationFailed', ['persistent', 'cannot pull its image']],
  ['CreateContainerConfigError', ['persistent', 'cannot start']],
  ['CreateContainerError', ['persistent', 'cannot start']],
  ['RunContainerError', ['persistent', 'cannot start']],
  ['PreStartHookError', ['persistent', 'cannot start']],
  ['PostStartHookError', ['persistent', 'cannot start']],
]);

const MISSING_SOURCE = /(secret|configmap)s? "[^"]*" not found|references non-existent \w+ key.*/i;
const RECOVERY_MARGIN_MS = 10_000;

/** The worst thing that keeps a pod from being ready. `events` are the Warning events of its namespace. */
export function troubleOf(object: KubeObject, events: Iterable<KubeObject>): Trouble | undefined {
  const pod = object as Pod;
  if (pod.status?.phase === 'Succeeded') return undefined;
  const { name } = pod.metadata;
  const [worst] = findingsOf(pod, eventsAbout(pod, events))
    .filter((finding) => finding !== undefined)
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  return worst && { ...worst, pod: name, message: `${name} ${worst.message}` };
}

/** What a pod that has no trouble is still at. */
export function delayOf(object: KubeObject): string | undefined {
  const pod = object as Pod;
  if (runsToCompletion(pod) || conditionIf(pod, 'Ready')) return undefined;
  const { name, state } = containersOf(pod).find(({ ready }) => !ready) ?? {};
  const stage = state?.running ? 'runs, and has not passed its probe' : 'has not started';
  return `pod ${pod.metadata.name} is not ready yet${name ? `: container ${name} ${stage}` : ''}`;
}

/** Why a workload has too few pods. Deployments and ReplicaSets say so in their status, but others only in events. */
export function creationTroubleOf(workload: KubeObject, events: Iterable<KubeObject>): Trouble | undefined {
  const refusal = eventsAbout(workload, events).find(({ reason }) => reason === 'FailedCreate');
  return refusal && { severity: 'passing', message: refusal.message };
}

function findingsOf(pod: Pod, events: PodEvent[]): (Finding | undefined)[] {
  if (pod.status?.phase === 'Failed') return [failure(pod)];
  const isEnding = hasFinishedWork(pod);
  const unready = containersOf(pod).filter(({ name, ready }) => !ready && !(isEnding && isSidecar(pod, name)));
  return [
    ...unready.map((container) => blocked(container) ?? crash(pod, container, events)),
    unscheduled(pod),
    stuckInSetup(pod, events),
    ...unready.map((container) => failingProbe(container, events)),
  ];
}

function describeExit(container: string, { exitCode, reason }: Termination): string {
  const telling = reason && reason !== 'Error' && reason !== 'Completed';
  return `container ${container} exited with code ${exitCode}${telling ? ` (${reason})` : ''}`;
}

/** A controller replaces a failed pod or gives up by itself; nobody does so for a bare one. */
function failure(pod: Pod): Finding {
  const severity = pod.metadata.ownerReferences?.some(({ controller }) => controller) ? 'passing' : 'fatal';
  // A sidecar is stopped once the pod ends, and how it exits never fails the pod.
  const culprit = containersOf(pod).find(({ name, state }) => state?.terminated?.exitCode && !isSidecar(pod, name));
  const exit = culprit?.state?.terminated;
  if (!exit) return { severity, message: because('failed', pod.status) };
  const message = because(`failed: ${describeExit(culprit.name, exit)}`, pod.status);
  return { severity, message, container: culprit.name, exitCode: exit.exitCode, previous: false };
}

function blocked({ name, state }: ContainerStatus): Finding | undefined {
  const [severity, what] = WAITING_REASONS.get(state?.waiting?.reason) ?? [];
  return severity && what ? { severity, message: because(what, state?.waiting), container: name } : undefined;
}

/** A crash loop goes round three states: backing off, running and terminated. It is the same trouble in each. */
function crash(pod: Pod, container: ContainerStatus, events: PodEvent[]): Finding | undefined {
  const { name, state, lastState, restartCount = 0 } = container;
  const exit = state?.terminated ?? lastState?.terminated;
  const backingOff = state?.waiting?.reason === 'CrashLoopBackOff';
  if (!exit) {
    const message = `is crash looping in container ${name}`;
    return backingOff ? { severity: 'persistent', message, container: name, previous: true } : undefined;
  }

  const policy = restartPolicyOf(pod, name);
  if (exit.exitCode === 0 && policy !== 'Always' && !backingOff) return undefined;
  if (hasOutlivedCrashes(container, exit, events)) return undefined;
  const details = { container: name, exitCode: exit.exitCode, previous: !state?.terminated };
  if (policy === 'Never')
    return { severity: 'passing', message: `is failing: ${describeExit(name, exit)}`, ...details };
  const message = `is crash looping: ${describeExit(name, exit)}, ${count(restartCount, 'restart')}`;
  return { severity: 'persistent', message, ...details };
}

/** A container that is still probed long after its last run would have crashed is starting slowly, not looping. */
function hasOutlivedCrashes({ name, state }: ContainerStatus, exit: Termination, events: PodEvent[]): boolean {
  const lastRun = Date.parse(exit.finishedAt ?? '') - Date.parse(exit.startedAt ?? '');
  const outlivedAt = Date.parse(state?.running?.startedAt ?? '') + 2 * lastRun + RECOVERY_MARGIN_MS;
  return events.some(
    ({ reason, container, time }) => reason === 'Unhealthy' && container === name && time > outlivedAt,
  );
}

function unscheduled(pod: Pod): Finding | undefined {
  const condition = conditionIf(pod, 'PodScheduled', 'False');
  if (!condition) return undefined;
  if (condition.reason === 'SchedulingGated') return { severity: 'passing', message: 'is held by a scheduling gate' };
  // From "0/3 nodes are available: 3 Insufficient memory. preemption: 0/3 nodes are available: ..."
  const causes = condition.message
    ?.replace(/^0\/\d+ nodes are available: /, '')
    .replace(/\.?( no new claims to deallocate,)?( preemption: .*)?$/s, '')
    .replace(/(\d+ )?Insufficient /g, 'insufficient ');
  return { severity: 'passing', message: because('is unschedulable', { message: causes }) };
}

/** Volumes and the network come before any container, and only events tell of them. Events outlast their cause. */
function stuckInSetup(pod: Pod, events: PodEvent[]): Finding | undefined {
  const started = containersOf(pod).some(({ state }) => state?.running ?? state?.terminated);
  if (started || conditionIf(pod, 'PodReadyToStartContainers') || pod.status?.phase === 'Running') return undefined;
  const missing = events.find(({ reason, message }) => reason === 'FailedMount' && MISSING_SOURCE.test(message));
  const cause = missing && MISSING_SOURCE.exec(missing.message)?.[0];
  if (cause) return { severity: 'persistent', message: `cannot mount a volume: ${cause}` };
  const latest = events.find(({ reason }) => /^Failed(Mount|AttachVolume|MapVolume|CreatePodSandBox)$/.test(reason));
  return latest && { severity: 'passing', message: `cannot start yet: ${latest.message}` };
}

function failingProbe({ name, state }: ContainerStatus, events: PodEvent[]): Finding | undefined {
  if (!state?.running) return undefined;
  const probe = events.find(({ reason, container = name }) => reason === 'Unhealthy' && container === name);
  return probe && { severity: 'passing', message: `is not ready: ${probe.message}`, container: name };
}

interface CoreEvent {
  involvedObject?: { kind?: string; name?: string; uid?: string; fieldPath?: string };
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  eventTime?: string | null;
  series?: { lastObservedTime?: string };
}

export interface PodEvent {
  reason: string;
  message: string;
  container?: string;
  time: number;
}

/** Newest first. A StatefulSet reuses its pods' names, so the UID decides wherever an event gives one. */
function eventsAbout({ kind, metadata }: KubeObject, events: Iterable<KubeObject>): PodEvent[] {
  const found: PodEvent[] = [];
  for (const event of events as Iterable<CoreEvent>) {
    const { involvedObject: about = {}, reason = '', message = '' } = event;
    if (about.uid ? about.uid !== metadata.uid : about.kind !== kind || about.name !== metadata.name) continue;
    found.push({
      reason,
      message: message.trim(),
      container: /\{(.+)\}/.exec(about.fieldPath ?? '')?.[1],
      time: Date.parse(event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? '') || 0,
    });
  }
  return found.sort((a, b) => b.time - a.time);
}
