import { hasCode, ignoring, isFromWebhook, isWorthAwaiting } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import { Superseded, type RunRef } from '../protocol/failures.js';
import type { KubeObject, ObjectRef } from '../protocol/objects.js';
import type { ReleaseRef } from '../protocol/workflows.js';
import { LABELS } from './marks.js';

export type Lease = KubeObject<{ holderIdentity: string; leaseDurationSeconds: number; renewTime: string }>;

const HOLDER = 'falsework.dev/holder';
const WANTED_BY = 'falsework.dev/wanted-by';
const ENDED = 'falsework.dev/ended';
const LEASE_SECONDS = 30;
const RENEW_AFTER_MS = 8000;

/**
 * One run at a time per release. Each run creates a Lease of its own and deletes it at the end. The Lease also
 * owns that run's helpers, so Kubernetes collects any that outlive the lock.
 */
export class Lock {
  constructor(
    private readonly kube: Kube,
    private readonly release: ReleaseRef,
    /** Stands in for `read` where a run asks whether it still holds the lock. */
    private readonly readShared = (): Promise<Lease | undefined> => this.read(),
  ) {}

  read(): Promise<Lease | undefined> {
    return this.kube.get<Lease>(this.ref);
  }

  /** Returns whether the run now holds the lock. */
  async take(run: RunRef): Promise<boolean> {
    const { apiVersion, kind, ...identity } = this.ref;
    const metadata = {
      ...identity,
      labels: { [LABELS.bookkeepingOf]: this.release.name },
      annotations: { [HOLDER]: JSON.stringify(run) },
    };
    const spec = { holderIdentity: run.runId, leaseDurationSeconds: LEASE_SECONDS, renewTime: microTime() };
    const lease =
      (await this.kube.create({ apiVersion, kind, metadata, spec }).catch(ignoring(409))) ?? (await this.read());
    return lease?.spec?.holderIdentity === run.runId;
  }

  /** The Lease, if this run holds it. Renews it when that is due. */
  async heldBy(runId: string): Promise<Lease | undefined> {
    for (;;) {
      const lease = await this.readShared();
      if (lease?.spec?.holderIdentity !== runId) return undefined;
      if (ageOf(lease) < RENEW_AFTER_MS) return lease;
      // A patch, because an update would create a Lease that has just been deleted.
      const renewal = {
        metadata: { resourceVersion: lease.metadata.resourceVersion },
        spec: { renewTime: microTime() },
      };
      const renewed = await this.kube.patch<Lease>(this.ref, 'merge', renewal).catch((error: unknown) => {
        // The lock is held for as long as its run is open, so a webhook that blocks renewals must not stop the run.
        if (isFromWebhook(error)) return lease;
        if (!hasCode(error, 404, 409)) throw error;
      });
      if (renewed) return renewed;
    }
  }

  /** Throws `Superseded` unless the run holds the lock. */
  async confirm(runId: string): Promise<Lease> {
    const lease = await this.heldBy(runId);
    if (!lease) throw lockLost();
    return lease;
  }

  /** Asks the holder to stop, which it does before its next write. */
  ask(lease: Lease, asker: RunRef): Promise<void> {
    return this.annotate(lease, { [WANTED_BY]: asker.workflowId });
  }

  /** Stops the holder's activities before their next write. Its cleanup may still write. */
  async markEnded(lease: Lease): Promise<void> {
    await this.annotate(lease, { [ENDED]: 'true' }).catch((error: unknown) => {
      // The cleanup must not depend on a write that may be refused.
      if (isWorthAwaiting(error)) throw error;
    });
  }

  async drop({ metadata: { uid } }: Lease): Promise<void> {
    await this.kube.delete(this.ref, { uid }).catch(ignoring(409));
  }

  /** Removes the Lease of a run that is gone, unless it was renewed since it was read. */
  async break({ metadata: { uid, resourceVersion } }: Lease): Promise<void> {
    await this.kube.delete(this.ref, { uid, resourceVersion }).catch(ignoring(409));
  }

  private async annotate({ metadata: { uid } }: Lease, annotations: Record<string, string>): Promise<void> {
    await this.kube.patch(this.ref, 'merge', { metadata: { uid, annotations } }).catch(ignoring(404, 409, 422));
  }

  private get ref(): ObjectRef {
    return leaseOf(this.release);
  }
}

export function lockLost(): Superseded {
  return new Superseded('This run no longer holds the lock of its release, so it stopped.');
}

export function holderOf(lease: Lease): RunRef {
  return JSON.parse(lease.metadata.annotations?.[HOLDER] ?? '{}') as RunRef;
}

/** The workflow that has asked the holder to stop, if one has. */
export function wantedBy(lease: Lease): string | undefined {
  return lease.metadata.annotations?.[WANTED_BY];
}

export function hasEnded(lease: Lease): boolean {
  return lease.metadata.annotations?.[ENDED] !== undefined;
}

export function hasExpired(lease: Lease): boolean {
  return ageOf(lease) > (lease.spec?.leaseDurationSeconds ?? 0) * 1000;
}

function ageOf(lease: Lease): number {
  return Date.now() - (Date.parse(lease.spec?.renewTime ?? '') || 0);
}

/** Leases take times with exactly six decimals. */
function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}

/** Says which of the operator's resources a release belongs to. It is never renewed, and Kubernetes collects it with that resource. */
export function ownerLeaseOf(release: ReleaseRef): ObjectRef {
  return leaseOf(release, '.owner');
}

export function leaseOf({ name, namespace }: ReleaseRef, suffix = ''): ObjectRef {
  return { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', name: `falsework.${name}${suffix}`, namespace };
}
