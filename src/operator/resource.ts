import { isDeepStrictEqual } from 'node:util';
import type { Falsework } from '../client/client.js';
import { asJson } from '../collections.js';
import { ReleaseAccess } from '../engine/release-access.js';
import { hasCode, ignoring } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import type { Blueprint } from '../plan/blueprint.js';
import { shortDigest } from '../plan/names.js';
import { refOf, type KubeObject } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { LAST_RUN, type Intervals, type RunAnnotation } from './last-run.js';
import type { Status } from './status.js';

const FINALIZER = 'falsework.dev/destroy';
const MANAGER = 'falsework-operator';

export interface EventDetails {
  reason: string;
  message: string;
  isWarning?: boolean;
  /** Calls with the same key and reason make one Event, even from different operators. */
  dedupeKey: string;
}

/** One resource in the cluster. Every write is a compare-and-swap, and throws a 409 if the resource has changed. */
export class Resource {
  /** Always the resource's own name and namespace. */
  readonly release: ReleaseRef;
  /** Acts as the namespace's account. */
  readonly session: ReleaseAccess;
  private lastEventId?: string;

  constructor(
    readonly context: OperatorContext,
    public object: KubeObject<unknown, Partial<Status>>,
  ) {
    this.release = { name: object.metadata.name, namespace: object.metadata.namespace ?? '' };
    this.session = new ReleaseAccess(context.kube, { release: this.release, serviceAccount: context.serviceAccount });
  }

  get hasFinalizer(): boolean {
    return this.object.metadata.finalizers?.includes(FINALIZER) ?? false;
  }

  /** Returns whether it is still there. */
  async refresh(): Promise<boolean> {
    const fresh = await this.context.kube.get<Resource['object']>(refOf(this.object));
    if (!fresh || fresh.metadata.uid !== this.object.metadata.uid) return false;
    this.object = fresh;
    return true;
  }

  setFinalizer(isWanted: boolean): Promise<void> {
    const others = (this.object.metadata.finalizers ?? []).filter((each) => each !== FINALIZER);
    return this.patch({ finalizers: isWanted ? [...others, FINALIZER] : others });
  }

  setLastRun(lastRun: RunAnnotation | undefined): Promise<void> {
    return this.patch({ annotations: { [LAST_RUN]: lastRun ? JSON.stringify(lastRun) : null } });
  }

  /** `statusAt` gives the status of a generation. An upstream CRD may prune it, and may have no status subresource. */
  async setStatus(statusAt: (generation: number) => object): Promise<void> {
    const { generation = 0, resourceVersion } = this.object.metadata;
    if (isDeepStrictEqual(asJson(statusAt(generation)), this.object.status)) return;
    const write = (at: number, options: object): Promise<Resource['object']> => {
      const patch = [
        { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
        { op: 'add', path: '/status', value: statusAt(at) },
      ];
      const all = { fieldManager: MANAGER, dropUnknown: true, ...options };
      return this.context.kube.patch(refOf(this.object), 'json', patch, all);
    };
    try {
      this.object = await write(generation, { subresource: 'status' });
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
      // Without the subresource, a change of the status increments the generation.
      const tried = await write(generation, { dryRun: true });
      if (tried.metadata.generation !== generation) this.object = await write(generation + 1, {});
    }
  }

  log(level: 'info' | 'warn', message: string, fields: object = {}): void {
    this.context.log[level](message, { kind: this.object.kind, release: releaseLabel(this.release), ...fields });
  }

  /** Logs, and writes an Event. A failure to write it holds nothing up. */
  async recordEvent({ reason, message, isWarning, dedupeKey }: EventDetails): Promise<void> {
    const { uid, name, namespace } = this.object.metadata;
    const id = shortDigest(`${uid} ${reason} ${dedupeKey}`, 16);
    if (this.lastEventId === id) return;
    this.lastEventId = id;
    this.log(isWarning ? 'warn' : 'info', message, { reason });
    const now = new Date().toISOString();
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name: `${name.slice(0, 63).replace(/\W+$/, '')}.${id}`, namespace },
      involvedObject: { ...refOf(this.object), uid },
      type: isWarning ? 'Warning' : 'Normal',
      reason,
      message,
      source: { component: MANAGER },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    await this.context.kube
      .create(event)
      .catch(ignoring(409))
      .catch((error: unknown) => {
        if (!/being terminated/.test(messageOf(error))) this.log('warn', `Cannot write an Event: ${messageOf(error)}`);
      });
  }

  private async patch(metadata: object): Promise<void> {
    const body = { metadata: { ...metadata, resourceVersion: this.object.metadata.resourceVersion } };
    this.object = await this.context.kube.patch(refOf(this.object), 'merge', body, { fieldManager: MANAGER });
  }
}

export type Log = Record<'info' | 'warn', (message: string, fields?: Record<string, unknown>) => void>;

/** What all of an operator's controllers share. */
export interface OperatorContext extends Intervals {
  /** Acts as the operator, which reads and writes only the resources themselves. */
  kube: Kube;
  client: Falsework;
  blueprints: Blueprint[];
  /** The account that everything else is done as, in each resource's own namespace. */
  serviceAccount: string;
  /** Charts are fetched only from what lies under these. */
  allowedUrls?: string[];
  log: Log;
  onRunEnded(kind: string, outcome: string): void;
}
