import type { KubeObject } from '../protocol/objects.js';
import { count } from '../protocol/text.js';
import { because, conditionIf, conditionOf, unobserved } from './status.js';
import { failed, ready, waiting, type Verdict } from './verdict.js';

interface WorkloadSpec {
  replicas?: number;
  paused?: boolean;
  minReadySeconds?: number;
  strategy?: { type?: string };
  updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
}

interface ReplicaStatus {
  replicas?: number;
  updatedReplicas?: number;
  readyReplicas?: number;
  availableReplicas?: number;
  currentRevision?: string;
  updateRevision?: string;
}

interface DaemonStatus {
  desiredNumberScheduled?: number;
  updatedNumberScheduled?: number;
  numberReady?: number;
  numberAvailable?: number;
}

type Replicated = KubeObject<WorkloadSpec, ReplicaStatus>;

const MANUAL_RESTART = 'the update strategy is OnDelete, so pods keep the old revision until they are restarted';

const PAST_DEADLINE = 'exceeded its progress deadline';

const heldBack = (message: string): Verdict => ({ ...ready(message), isHeldBack: true });

/** The one failure that can pass by itself: the controller keeps trying. */
export const isPastDeadline = ({ message }: Verdict): boolean => message.startsWith(PAST_DEADLINE);

const tally = (actual: number, wanted: number, state: string): string => `${actual} of ${wanted} ${state}`;

function shortOf(wanted: number, actual: number | undefined, state: string): string | undefined {
  return (actual ?? 0) < wanted ? tally(actual ?? 0, wanted, state) : undefined;
}

/** A pod is available once it has been ready for `minReadySeconds`. */
function unavailable(wanted: number, readyPods = 0, availablePods = 0): string | undefined {
  if (availablePods >= wanted) return shortOf(wanted, readyPods || availablePods, 'ready');
  return shortOf(wanted, Math.max(readyPods, availablePods), 'ready') ?? tally(availablePods, wanted, 'available');
}

function surplus(wanted: number, actual = 0): string | undefined {
  return actual > wanted ? `${count(actual - wanted, 'old pod')} still to stop` : undefined;
}

/** Adds why pods cannot be created, such as a quota or a missing account. */
function waitingOn(workload: KubeObject, lack: string): Verdict {
  return waiting(because(lack, conditionIf(workload, 'ReplicaFailure')));
}

export function deployment(object: Replicated): Verdict {
  const { spec = {}, status = {} } = object;
  const stale = unobserved(object);
  if (stale) return stale;

  const wanted = spec.replicas ?? 1;
  const { replicas = 0, updatedReplicas = 0 } = status;
  const hasOldPods = replicas > updatedReplicas;
  const unavailability = unavailable(wanted, status.readyReplicas, status.availableReplicas);
  const outdated = shortOf(wanted, updatedReplicas, 'updated');
  // While old pods run, the ready count includes them and says little.
  const lack = hasOldPods
    ? (outdated ?? unavailability ?? surplus(updatedReplicas, replicas))
    : (unavailability ?? outdated ?? surplus(wanted, replicas));
  if (!lack) return ready(tally(wanted, wanted, 'ready'));

  // A paused Deployment still scales, but starts no new revision.
  if (spec.paused && outdated && (hasOldPods || updatedReplicas === 0)) {
    return failed(`paused with ${outdated}; its rollout cannot finish until spec.paused is unset`);
  }
  // Recreate keeps the last rollout's condition for as long as it is stopping that rollout's pods.
  const isClearing = spec.strategy?.type === 'Recreate' && hasOldPods;
  if (!isClearing && conditionOf(object, 'Progressing')?.reason === 'ProgressDeadlineExceeded') {
    return failed(because(`${PAST_DEADLINE} with ${lack}`, conditionIf(object, 'ReplicaFailure')));
  }
  return waitingOn(object, lack);
}

export function replicaSet(object: Replicated): Verdict {
  const { spec = {}, status = {} } = object;
  const wanted = spec.replicas ?? 1;
  const lack = unavailable(wanted, status.readyReplicas, status.availableReplicas) ?? surplus(wanted, status.replicas);
  return unobserved(object) ?? (lack ? waitingOn(object, lack) : ready(tally(wanted, wanted, 'ready')));
}

export function statefulSet(object: Replicated): Verdict {
  const { spec = {}, status = {} } = object;
  const stale = unobserved(object);
  if (stale) return stale;

  const wanted = spec.replicas ?? 1;
  const available = spec.minReadySeconds ? status.availableReplicas : status.readyReplicas;
  const lack = unavailable(wanted, status.readyReplicas, available) ?? surplus(wanted, status.replicas);
  if (lack) return waiting(lack);

  const allReady = tally(wanted, wanted, 'ready');
  const inTransition = status.currentRevision !== status.updateRevision;
  if (spec.updateStrategy?.type === 'OnDelete') {
    // Under OnDelete, currentRevision may stay behind even after every pod was restarted.
    return inTransition && (status.updatedReplicas ?? 0) < wanted
      ? heldBack(`${allReady}; ${MANUAL_RESTART}`)
      : ready(allReady);
  }

  const partition = spec.updateStrategy?.rollingUpdate?.partition ?? 0;
  const outdated = shortOf(wanted - partition, status.updatedReplicas, 'updated');
  if (outdated) return waiting(outdated);
  if (!inTransition || wanted === 0) return ready(allReady);
  if (partition > 0) return heldBack(`${allReady}; pods below partition ${partition} keep their revision`);
  return waiting(`${allReady}, but revision ${status.updateRevision} is not yet current`);
}

export function daemonSet(object: KubeObject<WorkloadSpec, DaemonStatus>): Verdict {
  const { spec = {}, status = {} } = object;
  const stale = unobserved(object);
  if (stale) return stale;

  const wanted = status.desiredNumberScheduled ?? 0;
  if (wanted === 0) return ready('0 of 0 ready; no node matches');
  const unavailability = unavailable(wanted, status.numberReady, status.numberAvailable);
  if (unavailability) return waiting(unavailability);

  const allReady = tally(wanted, wanted, 'ready');
  const outdated = shortOf(wanted, status.updatedNumberScheduled, 'updated');
  if (!outdated) return ready(allReady);
  return spec.updateStrategy?.type === 'OnDelete' ? heldBack(`${allReady}; ${MANUAL_RESTART}`) : waiting(outdated);
}
