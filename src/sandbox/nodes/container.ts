import type { V1Container } from '@kubernetes/client-node';
import type { Behaviour } from './behaviour.js';
import { isImageName } from './obstacles.js';
import { timestamp, type ContainerState, type ContainerStatus, type Pod, type Waiting, type Warning } from './pod.js';

/** A container's circumstances. */
export interface Situation {
  /** Empty unless it is the container that was told to misbehave. */
  behaviour: Partial<Behaviour>;
  /** Why its environment cannot be made. */
  configError?: string;
  restartPolicy: string;
}

/** A tenth of a kubelet's delays, so that restart limits are reached within a test. */
const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 30_000;
const PULL_ERROR_MS = 200;

/** One simulated container, moved along by the clock. */
export class Container {
  /** When its status will next change of itself. */
  wakeAt = Infinity;
  warnings: Warning[] = [];
  status: ContainerStatus;
  private startedAt?: number;
  private restartAt?: number;
  private pullFailedAt?: number;

  constructor(name: string, reason: string) {
    const state = { waiting: { reason } };
    this.status = { name, image: '', imageID: '', ready: false, started: false, restartCount: 0, state };
  }

  advance(pod: Pod, { image = '', readinessProbe }: V1Container, situation: Situation, now: number): void {
    this.wakeAt = Infinity;
    this.warnings = [];
    if (this.status.state.terminated) return;
    this.status = { ...this.status, image };
    const blocked = this.blocked(image, situation, now);
    if (blocked) return this.enter({ waiting: blocked });

    const { fail, hold, readyAfter = 0, exitCode = 1 } = situation.behaviour;
    const failing = fail === 'crash' || fail === 'exit';
    if (this.restartAt !== undefined) {
      if (failing && now < this.restartAt) return this.backOff(pod, this.restartAt);
      this.status.restartCount++;
      this.startedAt = this.restartAt = undefined;
    }
    this.startedAt ??= now;
    const running = { running: { startedAt: timestamp(this.startedAt) } };
    if (fail === 'never-ready' && readinessProbe)
      this.warn('Unhealthy', 'Readiness probe failed: told never to be ready');
    if (hold || fail === 'never-ready') return this.enter(running);
    if (now < this.startedAt + readyAfter) {
      this.wakeAt = this.startedAt + readyAfter;
      return this.enter(running);
    }
    const { restartPolicy } = situation;
    if (!failing && restartPolicy === 'Always') return this.enter(running, true);

    const code = failing ? exitCode : 0;
    if (restartPolicy === 'Never' || (restartPolicy === 'OnFailure' && code === 0))
      return this.end(code, now, situation.behaviour.terminationMessage);
    // A kubelet's first restart is immediate, so no back-off is ever seen before it.
    this.status.restartCount ||= 1;
    this.status.lastState = this.ending(code, now);
    this.backOff(pod, now + this.backoffMs);
  }

  /** Ends it if it runs. */
  kill(code: number, now: number): void {
    if (this.status.state.running) this.end(code, now);
  }

  private get backoffMs(): number {
    return Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (this.status.restartCount - 1));
  }

  private blocked(image: string, { behaviour, configError }: Situation, now: number): Waiting | undefined {
    if (!isImageName(image)) {
      const message = `Failed to apply default image tag "${image}": couldn't parse image name "${image}": invalid reference format`;
      this.warn('InspectFailed', message);
      return { reason: 'InvalidImageName', message };
    }
    if (behaviour.fail === 'pull') {
      const message = `failed to pull and unpack image "${image}": not found`;
      this.warn('Failed', `Failed to pull image "${image}": ${message}`);
      this.pullFailedAt ??= now;
      if (now >= this.pullFailedAt + PULL_ERROR_MS) {
        return { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}": ErrImagePull: ${message}` };
      }
      this.wakeAt = this.pullFailedAt + PULL_ERROR_MS;
      return { reason: 'ErrImagePull', message };
    }
    if (configError) {
      this.warn('Failed', `Error: ${configError}`);
      return { reason: 'CreateContainerConfigError', message: configError };
    }
  }

  private backOff({ metadata }: Pod, until: number): void {
    const [name, pod] = [this.status.name, `${metadata.name}_${metadata.namespace}(${metadata.uid})`];
    this.wakeAt = this.restartAt = until;
    this.warn('BackOff', `Back-off restarting failed container ${name} in pod ${pod}`);
    const message = `back-off ${this.backoffMs / 1000}s restarting failed container=${name} pod=${pod}`;
    this.enter({ waiting: { reason: 'CrashLoopBackOff', message } });
  }

  private end(code: number, now: number, message?: string): void {
    this.enter(this.ending(code, now, message));
  }

  private ending(exitCode: number, now: number, message?: string): ContainerState {
    const times = { startedAt: timestamp(this.startedAt ?? now), finishedAt: timestamp(now) };
    return { terminated: { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error', message, ...times } };
  }

  private enter(state: ContainerState, ready = false): void {
    this.status = { ...this.status, state, ready, started: Boolean(state.running) };
  }

  private warn(reason: string, message: string): void {
    this.warnings.push({ reason, message, container: this.status.name });
  }
}
