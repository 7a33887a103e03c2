import type { V1Container } from '@kubernetes/client-node';
import type { Behaviour } from './behaviour.js';
import { Container } from './container.js';
import type { Obstacles } from './obstacles.js';
import { containersOf, timestamp, type Condition, type Pod, type PodStatus, type Warning } from './pod.js';

export interface Outlook {
  status: PodStatus;
  warnings: Warning[];
  /** When the status will next change of itself. */
  wakeAt: number;
}

const SIGTERM_EXIT_CODE = 143;

/** What a kubelet would report of one pod, over time. It does no I/O and reads no clock. */
export class Lifecycle {
  private readonly containers = new Map<string, Container>();
  private conditions: Condition[] = [];
  private mounted = false;

  advance(pod: Pod, behaviour: Behaviour, obstacles: Obstacles, now: number): Outlook {
    this.mounted ||= obstacles.mounts.length === 0;
    if (!this.mounted) {
      const warnings = obstacles.mounts.map((message) => ({ reason: 'FailedMount', message }));
      return { status: this.statusOf(pod, this.phaseOf(pod), now), warnings, wakeAt: Infinity };
    }
    const reached: Container[] = [];
    for (const spec of containersOf(pod)) {
      const container = this.containerOf(pod, spec);
      const isInit = !pod.spec.containers.includes(spec);
      const { restartPolicy: podPolicy = 'Always' } = pod.spec;
      const situation = {
        behaviour: behaviour.container === spec.name ? behaviour : {},
        configError: behaviour.problem ?? obstacles.environment.get(spec.name),
        restartPolicy: spec.restartPolicy ?? (isInit && podPolicy === 'Always' ? 'OnFailure' : podPolicy),
      };
      container.advance(pod, spec, situation, now);
      reached.push(container);
      if (isInit && !this.hasInitialized(pod, spec)) break;
    }
    const phase = this.phaseOf(pod);
    // Sidecars end with their pod.
    if (phase === 'Succeeded' || phase === 'Failed') for (const container of reached) container.kill(0, now);
    return {
      status: this.statusOf(pod, phase, now),
      warnings: reached.flatMap(({ warnings }) => warnings),
      wakeAt: Math.min(...reached.map(({ wakeAt }) => wakeAt)),
    };
  }

  /** The last status of a deleted pod. A server shuts down cleanly, and a Job is cut short. */
  terminate(pod: Pod, now: number): PodStatus {
    const code = (pod.spec.restartPolicy ?? 'Always') === 'Always' ? 0 : SIGTERM_EXIT_CODE;
    for (const container of this.containers.values()) container.kill(code, now);
    return this.statusOf(pod, this.phaseOf(pod) === 'Succeeded' ? 'Succeeded' : 'Failed', now);
  }

  private containerOf({ spec }: Pod, { name, image = '' }: V1Container): Container {
    let container = this.containers.get(name);
    if (!container) {
      container = new Container(name, spec.initContainers?.length ? 'PodInitializing' : 'ContainerCreating');
      container.status.image = image;
      this.containers.set(name, container);
    }
    return container;
  }

  private hasInitialized(pod: Pod, spec: V1Container): boolean {
    const { state } = this.containerOf(pod, spec).status;
    return Boolean(state.terminated?.exitCode === 0 || (spec.restartPolicy === 'Always' && state.running));
  }

  private phaseOf(pod: Pod): PodStatus['phase'] {
    const { initContainers = [], containers } = pod.spec;
    if (initContainers.some((spec) => this.containerOf(pod, spec).status.state.terminated?.exitCode)) return 'Failed';
    const statuses = containers.map((spec) => this.containerOf(pod, spec).status);
    if (statuses.some(({ state, lastState }) => state.waiting && !lastState)) return 'Pending';
    if (statuses.some(({ state }) => !state.terminated)) return 'Running';
    return statuses.some(({ state }) => state.terminated?.exitCode) ? 'Failed' : 'Succeeded';
  }

  private statusOf(pod: Pod, phase: PodStatus['phase'], now: number): PodStatus {
    const { initContainers = [], containers } = pod.spec;
    const containerStatuses = containers.map((spec) => this.containerOf(pod, spec).status);
    const initContainerStatuses = initContainers.map((spec) => {
      const { status } = this.containerOf(pod, spec);
      return { ...status, ready: status.ready || status.state.terminated?.exitCode === 0 };
    });
    const names = (items: { name: string }[]): string => `[${items.map(({ name }) => name).join(' ')}]`;
    const incomplete = initContainers.filter((spec) => !this.hasInitialized(pod, spec));
    const unready = [...initContainerStatuses, ...containerStatuses].filter(({ ready }) => !ready);
    const notInitialized = incomplete.length > 0 && {
      reason: 'ContainersNotInitialized',
      message: `containers with incomplete status: ${names(incomplete)}`,
    };
    const notReady =
      (phase === 'Succeeded' && { reason: 'PodCompleted' }) ||
      (phase === 'Failed' && { reason: 'PodFailed' }) ||
      (unready.length > 0 && {
        reason: 'ContainersNotReady',
        message: `containers with unready status: ${names(unready)}`,
      });
    const causes = { Initialized: notInitialized, Ready: notReady, ContainersReady: notReady };
    this.conditions = Object.entries(causes).map(([type, cause]) => {
      const status = cause ? 'False' : 'True';
      const same = this.conditions.find((each) => each.type === type && each.status === status);
      return { type, status, ...cause, lastTransitionTime: same?.lastTransitionTime ?? timestamp(now) };
    });
    return { phase, conditions: this.conditions, initContainerStatuses, containerStatuses };
  }
}
