import { hasCode } from '../../kube/errors.js';
import { labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { stuckPodsOf } from '../decide/stuck-pods.js';
import { isStatefulSet } from '../model/kinds.js';
import type { Attempt } from './attempt.js';
import { surroundingsOf } from './pod-monitor.js';
import type { WatchSet } from './watch-set.js';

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
