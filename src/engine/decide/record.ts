import type { RunRef } from '../../protocol/failures.js';
import { keyOf, refOf, type ObjectRef } from '../../protocol/objects.js';
import { isMarkedBy } from '../../release/marks.js';
import { lastGood, type Entry, type JobMark, type ReleaseRecord, type Revision } from '../../release/record.js';
import type { RunContext, RunOutcome } from '../contract.js';
import { isHelper, type PlanIndex } from '../model/plan-index.js';
import { VERB_RULES, type Goal } from './goal.js';
import type { Decision } from './index.js';
import { entriesNotIn } from './ownership.js';
import type { Live } from './snapshot.js';

const DEFAULT_KEEP_REVISIONS = 10;

/** The record that a run commits before its first write. It lists all that the run may create. */
export function withIntent(
  { index, origin, restoresRevision }: Goal,
  { record, steps, revision: number, makesRevision, specDigest }: Decision,
  run: RunRef,
  stored: Pick<Revision, 'plan' | 'source' | 'captures'>,
): ReleaseRecord {
  const objects = { ...record.objects };
  const helpers = new Map<string, ObjectRef>(record.helpers.map((ref) => [keyOf(ref), ref]));
  for (const { key, step, object } of steps.flatMap(({ runs, changes }) => (runs ? changes : []))) {
    const entry = objects[key];
    if (isHelper(step)) helpers.set(key, refOf(object));
    // The step may have to create the object anew. Its UID is recorded when the run ends.
    else if (entry && !entry.unmarked) objects[key] = { ...entry, uid: undefined };
  }
  const earlier = record.revisions.map((each): Revision =>
    each.outcome === 'running' ? { ...each, outcome: 'interrupted' } : each,
  );
  const revision: Revision = {
    number,
    outcome: 'running',
    rollbackTo: restoresRevision && origin?.number,
    startedAt: new Date(run.startedAt).toISOString(),
    run,
    kind: index.stored.kind,
    essence: specDigest,
    ...stored,
  };
  const revisions = makesRevision ? [...earlier, revision] : earlier;
  return { ...record, openedBy: run.runId, objects, helpers: [...helpers.values()], revisions };
}

/** The objects whose UID the record lacks, since a run was about to create or adopt them. */
export function unidentifiedIn({ objects }: ReleaseRecord): Entry[] {
  return Object.values(objects).filter(({ uid, unmarked }) => !uid || unmarked === 'adopting');
}

/** The record at the end of a run. `live` holds those of its unidentified objects that exist. */
export function withOutcome(record: ReleaseRecord, end: RunOutcome, live: Live, endedAt: string): ReleaseRecord {
  const { runId, release, outcome, message, keepRevisions = DEFAULT_KEEP_REVISIONS } = end;
  const objects = { ...record.objects };
  for (const [key, object] of live) {
    const entry = objects[key];
    if (entry && isMarkedBy(object, release))
      objects[key] = { ...entry, uid: object.metadata.uid, unmarked: undefined };
  }
  const ours = record.revisions.find(({ run }) => run.runId === runId);
  if (ours?.outcome !== 'running') return { ...record, objects, helpers: [] };
  const all = record.revisions.map((each) => (each === ours ? { ...ours, outcome, message, endedAt } : each));
  const revisions = all.filter((each, at) => at >= all.length - keepRevisions || each === lastGood(all));
  return { ...record, objects, helpers: [], revisions };
}

/** After a success, the record forgets what was pruned. */
export function withoutPruned(record: ReleaseRecord, index: PlanIndex, context: RunContext): ReleaseRecord {
  const { endsRelease, restoresRevision } = VERB_RULES[context.verb];
  const objects = { ...record.objects };
  for (const [key, { kept }] of entriesNotIn(index, objects)) if (!kept || context.keepObjects) delete objects[key];
  const jobs = Object.entries(record.jobs).flatMap(([key, mark]): [string, JobMark][] => {
    if (mark.once || (index.items.has(key) && !endsRelease)) return [[key, mark]];
    // Going forward again, however much later, must not repeat a migration.
    return !endsRelease && (restoresRevision || mark.rolledBack) ? [[key, { ...mark, rolledBack: true }]] : [];
  });
  // A destroy leaves what a reinstall needs: the salt, kept objects and the Jobs that ran once.
  return { ...record, objects, jobs: Object.fromEntries(jobs), revisions: endsRelease ? [] : record.revisions };
}
