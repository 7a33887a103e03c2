import { ApiError, isWorthAwaiting } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import type { RunRef } from '../protocol/failures.js';
import type { KubeObject, ObjectRef } from '../protocol/objects.js';
import type { ReleaseRef } from '../protocol/workflows.js';
import { leaseOf } from './lock.js';
import { LABELS } from './marks.js';

const QUEUED = 'queued.falsework.dev/';

/** The runs that wait for a release. They have a Lease of their own, so that their order outlasts a lock or a worker. */
export class Queue {
  private readonly ref: ObjectRef;

  constructor(
    private readonly kube: Kube,
    private readonly release: ReleaseRef,
  ) {
    this.ref = leaseOf(release, '.queue');
  }

  /** In the order in which they started. */
  async read(): Promise<RunRef[]> {
    return runsIn(await this.kube.get(this.ref)).sort((a, b) => a.startedAt - b.startedAt);
  }

  async join(run: RunRef): Promise<void> {
    const { apiVersion, kind, ...identity } = this.ref;
    const metadata = {
      ...identity,
      labels: { [LABELS.bookkeepingOf]: this.release.name },
      annotations: { [QUEUED + run.runId]: JSON.stringify(run) },
    };
    // As a field manager of its own, a run adds its annotation and removes no other.
    await this.kube.apply({ apiVersion, kind, metadata }, { fieldManager: run.runId }).catch(unlessRefused);
  }

  /** The last to leave deletes the Lease, unless another has joined since. */
  async leave(runId: string): Promise<void> {
    try {
      let lease = await this.kube.get(this.ref);
      if (runsIn(lease).some((run) => run.runId === runId))
        lease = await this.kube.patch(this.ref, 'merge', { metadata: { annotations: { [QUEUED + runId]: null } } });
      if (lease && runsIn(lease).length === 0)
        await this.kube.delete(this.ref, { resourceVersion: lease.metadata.resourceVersion });
    } catch (error) {
      unlessRefused(error);
    }
  }
}

function runsIn(lease: KubeObject | undefined): RunRef[] {
  return Object.entries(lease?.metadata.annotations ?? {}).flatMap(([key, run]) =>
    key.startsWith(QUEUED) ? (JSON.parse(run) as RunRef) : [],
  );
}

/** A refusal can cost a run its place, but must not fail it: the record keeps an older run from undoing a newer one. */
function unlessRefused(error: unknown): void {
  if (!(error instanceof ApiError) || isWorthAwaiting(error)) throw error;
}
