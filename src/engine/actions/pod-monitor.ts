import { remembered } from '../../collections.js';
import { hasCode } from '../../kube/errors.js';
import type { Selection } from '../../kube/kube.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import {
  creationTroubleOf,
  currentPodsOf,
  delayOf,
  hasPods,
  readinessOf,
  troubleOf,
  type Trouble,
} from '../../readiness/index.js';
import { isStatefulSet } from '../model/kinds.js';
import { stuckPodsOf } from '../model/stateful-sets.js';
import type { Attempt } from './attempt.js';
import type { WatchSet } from './watch-set.js';

export type Surroundings<T> = Record<'pods' | 'replicaSets' | 'events', T>;

export function surroundingsOf({ metadata: { namespace } }: KubeObject): Surroundings<Selection> {
  return {
    pods: { apiVersion: 'v1', kind: 'Pod', namespace },
    replicaSets: { apiVersion: 'apps/v1', kind: 'ReplicaSet', namespace },
    events: { apiVersion: 'v1', kind: 'Event', namespace, fieldSelector: 'type=Warning' },
  };
}

const SEVERITIES: Trouble['severity'][] = ['fatal', 'persistent', 'passing'];

/** The worst trouble among a workload's current pods, and of equal ones the newest pod's. */
export function worstTrouble(
  workload: KubeObject,
  { events, ...candidates }: Surroundings<KubeObject[]>,
): Trouble | undefined {
  const pods = currentPodsOf(workload, candidates);
  // An event outlasts its cause, so it is believed only while no pod is on its way.
  if (pods.every((pod) => readinessOf(pod).state === 'ready')) return creationTroubleOf(workload, events);
  const troubles = pods
    .sort((a, b) => (b.metadata.creationTimestamp ?? '').localeCompare(a.metadata.creationTimestamp ?? ''))
    .flatMap((pod) => troubleOf(pod, events) ?? []);
  return troubles.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))[0];
}

const FRESH_MS = 250;

/** Watches the pods of workloads that are not ready, and times their troubles against the step's grace. */
export class PodMonitor {
  private readonly troubledSince = new Map<string, number>();
  private readonly lateSince = new Map<string, number>();
  private readonly recent = new Map<string, { at: number; trouble?: Trouble }>();

  constructor(
    private readonly watches: WatchSet,
    private readonly graceMs: number,
  ) {}

  get isTiming(): boolean {
    return this.troubledSince.size + this.lateSince.size > 0;
  }

  on(workload: KubeObject): { trouble: Trouble; isFinal: boolean } | undefined {
    if (!hasPods(workload)) return undefined;
    const key = keyOf(workload);
    if (Date.now() - (this.recent.get(key)?.at ?? 0) > FRESH_MS)
      this.recent.set(key, { at: Date.now(), trouble: worstTrouble(workload, this.around(workload)) });
    const trouble = this.recent.get(key)?.trouble;
    if (trouble?.severity !== 'persistent') {
      this.troubledSince.delete(key);
      return trouble && { trouble, isFinal: trouble.severity === 'fatal' };
    }
    return { trouble, isFinal: Date.now() - remembered(this.troubledSince, key, Date.now) >= this.graceMs };
  }

  /** Names a pod that is merely slow. */
  delayIn(workload: KubeObject): string | undefined {
    return hasPods(workload) ? currentPodsOf(workload, this.around(workload)).map(delayOf).find(Boolean) : undefined;
  }

  /** A progress deadline may have passed before this deploy, which may be the one to mend its cause. */
  isInGraceAfterDeadline(workload: KubeObject): boolean {
    return Date.now() - remembered(this.lateSince, keyOf(workload), Date.now) < this.graceMs;
  }

  private around(workload: KubeObject): Surroundings<KubeObject[]> {
    const { pods, replicaSets, events } = surroundingsOf(workload);
    const all = (selection: Selection): KubeObject[] => [...this.watches.passive(selection).objects.values()];
    return {
      pods: all(pods),
      replicaSets: workload.kind === 'Deployment' ? all(replicaSets) : [],
      events: all(events),
    };
  }
}

/** Deletes the pods that block the update of one of our StatefulSets. */
export class StuckPodDeleter {
  /** By pod name: the advice to give, if it could not be deleted. Each name is tried once, so that this cannot loop. */
  private readonly tried = new Map<string, string | undefined>();

  constructor(
    private readonly attempt: Attempt,
    private readonly watches: WatchSet,
  ) {}

  /** Returns what the user must do, if the run may not. */
  async unblock(set: KubeObject): Promise<string | undefined> {
    if (!isStatefulSet(set)) return undefined;
    const stuck = stuckPodsOf(set, this.watches.passive(surroundingsOf(set).pods).objects.values());
    for (const pod of stuck)
      if (!this.tried.has(labelOf(pod))) this.tried.set(labelOf(pod), await this.delete(pod, set));
    return stuck.map((pod) => this.tried.get(labelOf(pod))).find(Boolean);
  }

  private async delete(pod: KubeObject, set: KubeObject): Promise<string | undefined> {
    const { name, namespace, uid } = pod.metadata;
    const why = `it is unready, runs an abandoned revision, and blocks the update of ${labelOf(set)}`;
    try {
      await this.attempt.access.kube.delete(refOf(pod), { uid });
      this.attempt.warn(`deleted pod ${name}: ${why}`);
    } catch (error) {
      if (!hasCode(error, 400, 403, 409)) throw error;
      if (error.code !== 409) return `run "kubectl delete pod ${name} -n ${namespace}", which this run may not: ${why}`;
    }
  }
}
