import { ignoring } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import { refOf } from '../../protocol/objects.js';
import { behaviourOf, type Behaviour } from './behaviour.js';
import { recordEvent } from './events.js';
import { Lifecycle } from './lifecycle.js';
import { obstaclesOf, type KeysOf, type Obstacles } from './obstacles.js';
import { hasEnded, NAMESPACE, timestamp, type Pod, type PodStatus, type Warning } from './pod.js';
import { Reconciler } from './reconciler.js';

/** How often a pod looks for a Secret or a ConfigMap that it lacks. */
const RECHECK_MS = 500;

/** Plays the kubelet for one pod: reads what it needs, and writes its status and events. */
export class PodWorker extends Reconciler<Pod> {
  private readonly lifecycle = new Lifecycle();
  private readonly startTime = timestamp(Date.now());
  private readonly warned = new Set<string>();
  private obstacles?: Obstacles;
  private written?: PodStatus;
  private deletedAt?: number;

  constructor(
    private readonly kube: Kube,
    private readonly addresses: { hostIP: string; podIP: string },
    onError: (error: unknown) => void,
  ) {
    super(onError);
  }

  /** Leaves out the status, so that our own writes cost no second pass. */
  protected override inputsOf({ metadata, spec }: Pod): unknown {
    return [metadata.annotations, metadata.deletionTimestamp, spec];
  }

  protected async reconcile(pod: Pod): Promise<number | undefined> {
    const { deletionTimestamp, namespace = '' } = pod.metadata;
    if (hasEnded(this.written ?? pod.status)) return deletionTimestamp ? this.remove(pod) : undefined;
    // Read afresh, since a watch could still lack a rule that was written just before the pod.
    const behaviour = behaviourOf(pod, await this.kube.get({ ...NAMESPACE, name: namespace }));
    return deletionTimestamp ? this.terminate(pod, behaviour) : this.run(pod, behaviour);
  }

  private async run(pod: Pod, behaviour: Behaviour): Promise<number> {
    if (!this.obstacles || isBlocked(this.obstacles)) this.obstacles = await obstaclesOf(pod, this.keysIn(pod));
    const { status, warnings, wakeAt } = this.lifecycle.advance(pod, behaviour, this.obstacles, Date.now());
    for (const warning of warnings) await this.record(pod, warning);
    await this.write(pod, status);
    return Math.min(wakeAt, isBlocked(this.obstacles) ? Date.now() + RECHECK_MS : Infinity);
  }

  private async terminate(pod: Pod, { stopAfter = 0 }: Behaviour): Promise<number | undefined> {
    this.deletedAt ??= Date.now();
    const { deletionGracePeriodSeconds = 0 } = pod.metadata as { deletionGracePeriodSeconds?: number };
    const stopAt = this.deletedAt + Math.min(stopAfter, deletionGracePeriodSeconds * 1000);
    if (Date.now() < stopAt) return stopAt;
    await this.write(pod, this.lifecycle.terminate(pod, Date.now()));
    return this.remove(pod);
  }

  private async remove(pod: Pod): Promise<undefined> {
    await this.kube.delete(refOf(pod), { uid: pod.metadata.uid, gracePeriodSeconds: 0 }).catch(ignoring(409));
  }

  private async write(pod: Pod, status: PodStatus): Promise<void> {
    if (JSON.stringify(status) === JSON.stringify(this.written)) return;
    const { hostIP } = this.addresses;
    const podIP = pod.spec.hostNetwork ? hostIP : this.addresses.podIP;
    const own = status.conditions ?? [];
    const others = (pod.status.conditions ?? []).filter(({ type }) => !own.some((each) => each.type === type));
    const addresses = { hostIP, hostIPs: [{ ip: hostIP }], podIP, podIPs: [{ ip: podIP }] };
    const patch = {
      // Refused if another pod has taken the name.
      metadata: { uid: pod.metadata.uid },
      status: { ...status, ...addresses, conditions: [...own, ...others], startTime: this.startTime },
    };
    await this.kube.patch(refOf(pod), 'merge', patch, { subresource: 'status', fieldManager: 'kubelet' });
    this.written = status;
  }

  private async record(pod: Pod, { reason, message, container }: Warning): Promise<void> {
    const key = JSON.stringify([reason, message, container]);
    if (this.warned.has(key)) return;
    await recordEvent(this.kube, pod, { type: 'Warning', reason, message, container });
    this.warned.add(key);
  }

  private keysIn({ metadata: { namespace } }: Pod): KeysOf {
    return async (kind, name) => {
      const source = await this.kube.get({ apiVersion: 'v1', kind, name, namespace });
      return source && [source.data, source.binaryData].flatMap((data) => Object.keys(data ?? {}));
    };
  }
}

function isBlocked({ mounts, environment }: Obstacles): boolean {
  return mounts.length > 0 || environment.size > 0;
}
