import { remembered } from '../../collections.js';
import type { KubeObject } from '../../protocol/objects.js';
import type { PlannedChange } from '../../protocol/workflows.js';
import { digestOn, isMarkedBy, markedBy } from '../../release/marks.js';
import type { ReleaseRecord } from '../../release/record.js';
import { ActionFailure } from '../model/errors.js';
import { contains, isNoOp, isPlainlyIntact, spelledAs } from '../model/fields.js';
import { isJob, isNewerDefinition } from '../model/kinds.js';
import { isHelper, isOptionalDefinition, type PlanIndex, type PlanItem } from '../model/plan-index.js';
import { hasRun, isTask } from '../model/tasks.js';
import { holdsData } from './deletion.js';
import { Manifests } from './manifests.js';
import { helperRunOf, isBeingAdopted, isOurs, isPreexisting, whyForeign } from './ownership.js';
import type { DryRuns, Observed } from './snapshot.js';
import { isLeftoverHook } from './tasks.js';

/** What must be done to one object of the Plan. */
export interface Change extends PlanItem {
  /** `done` is a task that has run. An `update` may still turn out to need a replacement. */
  action: 'none' | 'done' | 'create' | 'update' | 'adopt' | 'replace' | 'refuse';
  /** For people: why it is replaced, or for `refuse`, the cause. */
  note?: string;
  /** It is as the Plan last wrote it but for what someone else has changed. */
  hasDrifted?: true;
  manifest: KubeObject;
  live?: KubeObject;
  /** False if the manifest holds a value that an earlier step has yet to make. */
  isKnown: boolean;
  /** Someone else has written to the object, and only a dry run can tell whether that changed our fields. */
  mayHaveDrifted?: true;
  mustRestart?: boolean;
  /** What the write does to the claims of a StatefulSet. */
  claims?: PlannedChange[];
}

/** What the objects are compared against. The record is as the run has committed it, or would. */
export interface Baseline {
  index: PlanIndex;
  record: ReleaseRecord;
  /** Absent in a dry run. */
  runId?: string;
}

type Choice = Pick<Change, 'action' | 'note' | 'hasDrifted' | 'mayHaveDrifted'>;

/** One observation is compared several times, as dry runs answer. Its manifests are costly, and stay the same. */
const manifestsOf = new WeakMap<Observed, WeakMap<PlanIndex, Manifests>>();

/** For an object that this run has applied already: whether someone has changed our fields since. */
export function wasOverwritten({ action, hasDrifted, live, manifest: { status, ...manifest } }: Change): boolean {
  // A mutating webhook that stamps each write makes a dry run differ too, so one of our own fields must differ.
  return action === 'update' && (!hasDrifted || !contains(live, manifest));
}

export function writes({ action }: Change): boolean {
  return action !== 'none' && action !== 'done' && action !== 'refuse';
}

/** Decides what to do to each object. A run asks this when it starts, and again when the object's step starts. */
export function compare(items: PlanItem[], baseline: Baseline, observed: Observed, dryRuns: DryRuns): Change[] {
  const manifests = remembered(
    remembered(manifestsOf, observed, () => new WeakMap()),
    baseline.index,
    () => new Manifests(baseline.index, baseline.record, observed),
  );
  return items.map((item) => {
    const live = observed.live.get(item.key);
    if (baseline.index.standIns.has(item.key))
      return { ...item, manifest: item.object, live, isKnown: false, action: 'none' };
    const staying = live?.metadata.deletionTimestamp ? undefined : live;
    try {
      const { object: manifest, isKnown, mustRestart } = manifests.of(item, staying);
      const choice = choose({ ...item, manifest, live: staying }, baseline, observed, dryRuns);
      return { ...item, manifest, live, isKnown, mustRestart, ...choice };
    } catch (error) {
      if (!(error instanceof ActionFailure)) throw error;
      return { ...item, manifest: item.object, live, isKnown: false, action: 'refuse', note: error.detail.cause };
    }
  });
}

function choose(
  { key, step, object, manifest, live }: PlanItem & Pick<Change, 'manifest' | 'live'>,
  { index, record, runId }: Baseline,
  { begunJobs }: Observed,
  dryRuns: DryRuns,
): Choice {
  const release = index.plan.metadata;
  const runsOnce = isTask({ step, object: manifest });
  const isDone = runsOnce && hasRun(record.jobs[key], digestOn(manifest) ?? '');
  if (!live) return { action: isDone ? 'done' : 'create' };

  if (isNewerDefinition(live, manifest)) return { action: 'none' };

  const entry = record.objects[key];
  const helperRun = helperRunOf(live, release);
  if (helperRun && helperRun !== runId)
    return isDone
      ? { action: 'done' }
      : { action: holdsData(live) ? 'update' : 'replace', note: 'left by an earlier run' };
  if (!helperRun && !isOurs(live, entry, release)) {
    if (isLeftoverHook(step, live))
      return isDone ? { action: 'done' } : { action: 'replace', note: 'left by an earlier run of this hook' };
    if (isBeingAdopted(live, entry)) {
      if (step.hook && record.jobs[key]?.stale === live.metadata.uid)
        return { action: 'replace', note: 'it runs again' };
      const differs = isJob(manifest) && step.run !== 'once' && !contains(live.spec, manifest.spec);
      return differs ? { action: 'replace', note: 'its spec differs' } : { action: 'adopt' };
    }
    if (isOptionalDefinition(index, { key, step, object })) return { action: 'none' };
    if (isHelper(step))
      return { action: 'refuse', note: "exists already, and a helper cannot take over another's object" };
    if (!isPreexisting(live) || !entry) return { action: 'refuse', note: whyForeign(live, release) };
    return { action: markedBy(live) && !isMarkedBy(live, release) ? 'none' : 'update' };
  }

  const isCurrent = digestOn(live) === digestOn(manifest);
  if (runsOnce) {
    if (isDone) return { action: 'done' };
    if (record.jobs[key]?.stale === live.metadata.uid) return { action: 'replace', note: 'it runs again' };
    const mustFinish = step.run === 'once' && begunJobs.has(live.metadata.uid);
    return isCurrent || mustFinish ? { action: 'none' } : { action: 'replace', note: 'its spec changed' };
  }
  if (!isCurrent) return { action: 'update' };
  if (isPlainlyIntact(live, manifest)) return { action: 'none' };
  const dryRun = dryRuns.get(key);
  if (!dryRun) return { action: 'none', mayHaveDrifted: true };
  const isIntact = dryRun.result
    ? isNoOp(dryRun.result, live, manifest)
    : dryRun.isForbidden && contains(spelledAs(live, manifest), manifest);
  return isIntact ? { action: 'none' } : { action: 'update', note: 'drifted', hasDrifted: true };
}
