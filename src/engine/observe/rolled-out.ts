import { Kube } from '../../kube/kube.js';
import { labelOf, type KubeObject } from '../../protocol/objects.js';
import { count } from '../../protocol/text.js';
import { currentPodsOf } from '../../readiness/current-pods.js';
import { readinessOf } from '../../readiness/kinds.js';
import type { ReleaseRecord } from '../../release/record.js';
import { unfinishedRolls } from '../decide/members.js';
import type { Live } from '../decide/snapshot.js';
import { rolls } from '../model/kinds.js';
import { listIn } from './live.js';

const MOST_LISTED = 100;

/** The workloads whose pods run an older template or older configuration, although nothing will replace them. */
export async function readNotRolledOut(kube: Kube, record: ReleaseRecord, live: Live): Promise<string[]> {
  const { objects } = record;
  const rolling = new Set(Object.values(record.rolls ?? {}).flatMap((roll) => Object.keys(roll.workloads)));
  const workloads = [...live].filter(
    ([key, object]) => rolls(object) && objects[key] && !objects[key].kept && !rolling.has(key),
  );
  const reconfigured = workloads.filter(([key]) => objects[key]?.staleSince).map(([, object]) => object);
  const [pods, replicaSets] = await Promise.all([
    listIn(kube, { apiVersion: 'v1', kind: 'Pod' }, reconfigured),
    listIn(kube, { apiVersion: 'apps/v1', kind: 'ReplicaSet' }, reconfigured),
  ]);
  const reasons = workloads.flatMap(([key, workload]): string[] => {
    const { isHeldBack, message } = readinessOf(workload);
    const isStale = ({ metadata }: KubeObject): boolean =>
      Date.parse(metadata.creationTimestamp ?? '') < (objects[key]?.staleSince ?? 0);
    const stale = currentPodsOf(workload, { pods, replicaSets }).filter(isStale);
    const reason = isHeldBack
      ? message
      : stale.length > 0 &&
        `${count(stale.length, 'pod')} started before its configuration changed, and must be restarted`;
    return reason ? [`${labelOf(workload)}: ${reason}`] : [];
  });
  return [...unfinishedRolls(record), ...reasons].slice(0, MOST_LISTED);
}
