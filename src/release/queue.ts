import { ApiError, isWorthAwaiting } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import type { RunRef } from '../protocol/failures.js';
import type { KubeObject, ObjectRef } from '../protocol/objects.js';
import type { ReleaseRef } from '../protocol/workflows.js';
import { leaseOf } from './lock.js';
import { LABELS } from './marks.js';

export interface QueuedRun extends RunRef {
  /** It has asked the lock's holder to stop, so it goes before those that wait. */
  supersedes?: boolean;
  /** The digest of its stored input. */
  input?: string;
  /** The workflow that started later, and went first. */
  overtakenBy?: string;
}

const QUEUED = 'queued.falsework.dev/';
const OVERTAKEN = 'overtaken.falsework.dev/';

/** The runs that wait for a release. They have their own Lease, so their order outlasts a lock or a worker. */
export class Queue {
  private readonly ref: ObjectRef;

  constructor(
    private readonly kube: Kube,
    private readonly release: ReleaseRef,
  ) {
    this.ref = leaseOf(release, '.queue');
  }

  /** In the order in which they started. */
  async read(): Promise<QueuedRun[]> {
    return runsIn(await this.kube.get(this.ref)).sort((a, b) => a.startedAt - b.startedAt);
  }

  async join(run: QueuedRun): Promise<void> {
    const { apiVersion, kind, ...identity } = this.ref;
    const metadata = {
      ...identity,
      labels: { [LABELS.bookkeepingOf]: this.release.name },
      annotations: { [QUEUED + run.runId]: JSON.stringify(run) },
    };
    // As a field manager of its own, a run adds its annotation and removes no other.
    await this.kube.apply({ apiVersion, kind, metadata }, { fieldManager: run.runId }).catch(unlessRefused);
  }

  async markOvertaken(runs: RunRef[], by: RunRef): Promise<void> {
    await this.annotate(Object.fromEntries(runs.map(({ runId }) => [OVERTAKEN + runId, by.workflowId]))).catch(
      unlessRefused,
    );
  }

  /** The last to leave deletes the Lease, unless another has joined since. */
  async leave(runId: string): Promise<void> {
    try {
      let lease = await this.kube.get(this.ref);
      if (runsIn(lease).some((run) => run.runId === runId))
        lease = await this.annotate({ [QUEUED + runId]: null, [OVERTAKEN + runId]: null });
      if (lease && runsIn(lease).length === 0)
        await this.kube.delete(this.ref, { resourceVersion: lease.metadata.resourceVersion });
    } catch (error) {
      unlessRefused(error);
    }
  }

  private annotate(annotations: Record<string, string | null>): Promise<KubeObject> {
    return this.kube.patch(this.ref, 'merge', { metadata: { annotations } });
  }
}

function runsIn(lease: KubeObject | undefined): QueuedRun[] {
  const annotations = lease?.metadata.annotations ?? {};
  return Object.entries(annotations)
    .flatMap(([key, run]) => (key.startsWith(QUEUED) ? (JSON.parse(run) as QueuedRun) : []))
    .map((run) => ({ ...run, overtakenBy: annotations[OVERTAKEN + run.runId] }));
}

/** A quota or a webhook can cost a run its place, but must not fail it. */
function unlessRefused(error: unknown): void {
  if (!(error instanceof ApiError) || isWorthAwaiting(error)) throw error;
}
