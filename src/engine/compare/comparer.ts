import { ApiError } from '../../kube/errors.js';
import { labelOf, type KubeObject } from '../../protocol/objects.js';
import { ANNOTATIONS, isMarkedBy, markedBy } from '../../release/marks.js';
import { Failure } from '../errors.js';
import { isJob } from '../kinds.js';
import type { Item } from '../plan-index.js';
import { contains, hasSameContent, isPlainlyIntact } from './drift.js';
import { hasBegun, hasRun, jobDigest } from './jobs.js';
import { Manifests } from './manifests.js';
import { helperRunOf, isAmbient, isBeingAdopted, isOurs, whyForeign } from './ownership.js';
import type { Scene } from './scene.js';

export interface Change extends Item {
  /** `done` is a Job that has run. An `update` may still turn out to need a replacement. */
  action: 'none' | 'done' | 'create' | 'update' | 'adopt' | 'replace';
  manifest: KubeObject;
  live?: KubeObject;
  isKnown: boolean;
  note?: string;
}

export function writes({ action }: Change): boolean {
  return action !== 'none' && action !== 'done';
}

export function digestOn({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[ANNOTATIONS.digest];
}

type Decision = Pick<Change, 'action' | 'note'>;

/** Decides what must be done to one object. The survey and the step ask the same question, at different times. */
export class Comparer {
  private readonly manifests: Manifests;

  constructor(private readonly scene: Scene) {
    this.manifests = new Manifests(scene);
  }

  async compare(item: Item, live: KubeObject | undefined): Promise<Change> {
    const staying = live?.metadata.deletionTimestamp ? undefined : live;
    const { object: manifest, isKnown } = await this.manifests.build(item, staying);
    return { ...item, manifest, live, isKnown, ...(await this.decide(item, manifest, staying)) };
  }

  private async decide(item: Item, manifest: KubeObject, live: KubeObject | undefined): Promise<Decision> {
    const { session, record, runId } = this.scene;
    const { release } = session;
    const isDone = isJob(manifest) && hasRun(record.jobs[item.key], jobDigest(record, manifest));
    if (!live) return { action: isDone ? 'done' : 'create' };

    const entry = record.objects[item.key];
    const helperRun = helperRunOf(live, release);
    if (helperRun && helperRun !== runId)
      return isDone ? { action: 'done' } : { action: 'replace', note: 'left by an earlier run' };
    if (!helperRun && !isOurs(live, entry, release)) {
      if (isBeingAdopted(live, entry)) return this.adoption(item, manifest, live);
      if (!isAmbient(live) || !entry) throw new Failure({ object: labelOf(live), cause: whyForeign(live, release) });
      return { action: markedBy(live) && !isMarkedBy(live, release) ? 'none' : 'update' };
    }
    if (isJob(manifest)) return isDone ? { action: 'done' } : this.forJob(item, manifest, live);
    if (digestOn(live) !== digestOn(manifest)) return { action: 'update' };
    return (await this.hasDrifted(manifest, live)) ? { action: 'update', note: 'drifted' } : { action: 'none' };
  }

  private adoption({ step }: Item, manifest: KubeObject, live: KubeObject): Decision {
    const differs = isJob(manifest) && step.run !== 'once' && !contains(live.spec, manifest.spec);
    return differs ? { action: 'replace', note: 'its spec differs' } : { action: 'adopt' };
  }

  private async forJob({ key, step }: Item, manifest: KubeObject, live: KubeObject): Promise<Decision> {
    const { session, record } = this.scene;
    if (record.jobs[key]?.stale === live.metadata.uid) return { action: 'replace', note: 'it runs again' };
    if (digestOn(live) === digestOn(manifest)) return { action: 'none' };
    if (step.run === 'once' && (await hasBegun(session.kube, live))) return { action: 'none' };
    return { action: 'replace', note: 'its spec changed' };
  }

  private async hasDrifted(manifest: KubeObject, live: KubeObject): Promise<boolean> {
    if (isPlainlyIntact(live, manifest)) return false;
    try {
      return !hasSameContent(await this.scene.session.kube.apply(manifest, { dryRun: true }), live);
    } catch (error) {
      // The real write will meet the same answer, and knows what to do with it.
      if (error instanceof ApiError && error.code !== 0) return true;
      throw error;
    }
  }
}
