import { remembered } from '../../collections.js';
import { keyOf, labelOf, refOf } from '../../protocol/objects.js';
import { formatDuration, toMilliseconds } from '../../protocol/text.js';
import { DEFAULT_GRACE } from '../../protocol/workflows.js';
import { currentPodsOf } from '../../readiness/current-pods.js';
import { containersOf, type ContainerStatus, type Pod } from '../../readiness/pod.js';
import { wasOverwritten, type Change } from '../decide/compare.js';
import { isHook } from '../decide/tasks.js';
import { ActionFailure } from '../model/errors.js';
import { isJob } from '../model/kinds.js';
import { isHelper } from '../model/plan-index.js';
import { unprobedContainersOf } from '../model/pod-spec.js';
import { readLive } from '../observe/live.js';
import { readNotRolledOut } from '../observe/rolled-out.js';
import { Attempt, type Action } from './attempt.js';
import { compareAgain, overwritten } from './compare.js';
import { explain } from './explain.js';
import { surroundingsOf } from './pod-monitor.js';
import { WatchSet } from './watch-set.js';

/** How long a container without a readiness probe must have run. */
const PROOF_MS = 5000;
/** Kubernetes cuts its times down to the second. */
const RESOLUTION_MS = 1000;
const TICK_MS = 250;

/** Checks that what earlier steps applied is still in place and running, now that the last is ready. */
export const verify: Action = {
  activity: 'verify',
  async run(attempt) {
    const { kube } = attempt.access;
    const items = [...attempt.index.items.values()].filter(
      ({ step, object }) => !isHelper(step) && step.wait !== false && !isJob(object) && !isHook(step, object),
    );
    const record = await attempt.readRecord();
    const live = await readLive(
      kube,
      items.map(({ object }) => refOf(object)),
    );
    const changes = await compareAgain(attempt, items, live);
    const changed = changes.find((each) => each.action === 'create' || wasOverwritten(each));
    if (changed) throw overwritten(changed);

    const watches = new WatchSet(attempt.access);
    const unproven = changes.filter(({ key }) => record.objects[key]?.isUnproven);
    await new Proof(attempt, watches).of(unproven).finally(() => watches.close());
    attempt.notRolledOut = await readNotRolledOut(kube, record, live);
  },
};

/** Waits until containers without a readiness probe have kept running. All workloads are watched at once. */
class Proof {
  /** By run of a container. A node's clock may be ahead of ours. */
  private readonly firstSeenAt = new Map<string, number>();
  private readonly crashingSince = new Map<string, number>();

  constructor(
    private readonly attempt: Attempt,
    private readonly watches: WatchSet,
  ) {}

  async of(workloads: Change[]): Promise<void> {
    const { attempt } = this;
    for (let open = workloads; ; await attempt.access.sleep(TICK_MS)) {
      const doubts = await Promise.all(open.map((each) => this.doubtAbout(each)));
      open = open.filter((_, at) => doubts[at]);
      if (!open[0]) return;
      attempt.isTiming = true;
      await attempt.stillWaiting({ object: labelOf(open[0].object), cause: doubts.find(Boolean) ?? '' });
    }
  }

  private async doubtAbout({ key, step, object, live = object }: Change): Promise<string | undefined> {
    const around = surroundingsOf(live);
    const [pods, replicaSets] = [around.pods, around.replicaSets].map((each) => this.watches.listed(each));
    if (!pods || !replicaSets) return 'its pods have not been read yet';

    const names = unprobedContainersOf(object);
    const current = currentPodsOf(pods.find((pod) => keyOf(pod) === key) ?? live, { pods, replicaSets }) as Pod[];
    const doubted = current
      .filter(({ status }) => status?.phase !== 'Failed')
      .flatMap((pod) => containersOf(pod).filter((each) => names.includes(each.name) && this.isInDoubt(pod, each)));
    const crashed = doubted.find(({ state }) => !state?.running);
    if (!crashed)
      return (
        doubted[0] &&
        `container ${doubted[0].name} has no readiness probe, and has yet to run for ${formatDuration(PROOF_MS)}`
      );

    const cause = `container ${crashed.name} does not keep running`;
    if (Date.now() - remembered(this.crashingSince, key, Date.now) < toMilliseconds(step.grace ?? DEFAULT_GRACE))
      return cause;
    throw new ActionFailure({ ...(await explain(this.attempt, refOf(live), live, cause)), step: step.name });
  }

  private isInDoubt({ metadata }: Pod, { name, state, restartCount = 0 }: ContainerStatus): boolean {
    // One that has never started belongs to a pod that came after the workload was ready.
    if (!state?.running) return restartCount > 0 || state?.terminated !== undefined;
    const reported = Math.max(
      ...[state.running.startedAt, metadata.creationTimestamp].map((time) => Date.parse(time ?? '')),
    );
    const seenAt = remembered(this.firstSeenAt, `${metadata.uid}/${name}/${restartCount}`, Date.now);
    return Date.now() - Math.min(seenAt, reported + RESOLUTION_MS || Infinity) < PROOF_MS;
  }
}
