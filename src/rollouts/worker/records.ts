import { revisionBefore } from '../../engine/decide/goal.js';
import { bakedMsIn, fallbackAmong, presentDigestOf, type ReleaseRecord, type Revision } from '../../release/record.js';
import { infoOf } from '../../release/summaries.js';
import type { AnswerOf, QueryOf, Survey, TargetRef } from '../contract.js';
import type { UndoProgress } from '../protocol.js';
import { rollbackKeyOf } from '../request.js';
import { whatHappened } from '../text.js';

// What a release's record says about a Rollout. The Rollout knows its revisions by their runs, and its version by their digest.

type Tagged = Pick<TargetRef, 'idPrefix'>;

/** Any more are of Rollouts whose janitors were lost too. */
const MOST_PINS = 20;

function isOwn({ run }: Pick<Revision, 'run'>, { idPrefix }: Tagged): boolean {
  return run.workflowId.startsWith(idPrefix);
}

/** The Rollout's last deploy, even if the release has been destroyed since. */
export function ownDeployIn({ formerRevisions = [], revisions }: ReleaseRecord, target: Tagged): Revision | undefined {
  return [...formerRevisions, ...revisions].findLast((revision) => isOwn(revision, target) && !revision.rollbackTo);
}

export function presentIn({ revisions }: ReleaseRecord): Pick<Survey, 'present'> {
  const present = revisions.at(-1);
  return { present: present && { revision: present.number, commit: present.commit, by: present.by } };
}

export function standingIn(
  record: ReleaseRecord,
  target: QueryOf<'surveyTargets'>,
): Omit<Survey, 'review' | 'problems' | 'warnings'> {
  const { revisions } = record;
  const [present, digest, own] = [revisions.at(-1), presentDigestOf(revisions), ownDeployIn(record, target)];
  // An earlier Rollout of its name, that it has queued behind, deploys what was asked for earlier.
  const isNewer = present && present.run.startedAt > target.since && present.partOf !== target.options.partOf;
  return {
    digest,
    ...presentIn(record),
    ...(isNewer && { isNewer }),
    own: own && (own.essence === digest && !own.isUndone ? 'present' : 'replaced'),
    bakedMs: bakedMsIn(revisions),
  };
}

/** What it takes to undo a Rollout in one release, or why nothing is to be done. */
export function decideUndo(record: ReleaseRecord, target: QueryOf<'planUndo'>): AnswerOf<'planUndo'> {
  if (target.rollBack) return decideRollback(record, target);
  const { revisions, formerRevisions = [] } = record;
  const [present, own] = [revisions.at(-1), ownDeployIn(record, target)];
  const deployedSince = {
    state: 'deployed-since',
    revision: present?.number,
    reason: `${whatHappened(presentIn(record))} since`,
  } as const;
  if (!own) return target.hasDeployed ? deployedSince : { state: 'not-needed' };
  if (!revisions.includes(own))
    return formerRevisions.some(({ destroyed }) => destroyed && isOwn(destroyed, target))
      ? { state: 'first-install' }
      : deployedSince;

  const later = revisions.slice(revisions.indexOf(own) + 1);
  const undone = later.find((revision) => isOwn(revision, target) && revision.outcome === 'succeeded');
  if (undone) return { state: 'rolled-back', to: undone.rollbackTo, revision: undone.number };
  // Others may have deployed the same version again, as to repair drift.
  if (!later.every((revision) => isOwn(revision, target) || revision.essence === own.essence)) return deployedSince;

  const earlier = revisions.slice(
    0,
    revisions.findIndex((revision) => isOwn(revision, target)),
  );
  const fromDigest = presentDigestOf(revisions);
  const to = fallbackAmong(earlier)?.number;
  if (to !== undefined || revisions[earlier.length]?.number === 1) return { fromDigest, to };
  return {
    state: 'failed',
    reason: 'no earlier revision has succeeded, and what those left may be in use; "falsework destroy" removes it all',
  };
}

/** Like `decideUndo`, for a version that any run may have deployed. */
function decideRollback({ revisions }: ReleaseRecord, target: QueryOf<'planUndo'>): AnswerOf<'planUndo'> {
  const done = revisions.findLast((revision) => isOwn(revision, target) && revision.outcome === 'succeeded');
  if (done) return { state: 'rolled-back', to: done.rollbackTo, revision: done.number };
  const plan = rollbackIn(
    revisions.filter((revision) => !isOwn(revision, target)),
    target.rollBack,
  );
  return typeof plan === 'number' ? { fromDigest: presentDigestOf(revisions), to: plan } : plan;
}

/** The revision that a release returns to if it runs the version with this key, or why it does not. */
export function rollbackIn(revisions: Revision[], key: string | undefined): number | UndoProgress {
  const [present, before] = [revisions.at(-1), revisionBefore(revisions)];
  if (!present) return { state: 'not-needed', reason: 'it does not run the release' };
  if (rollbackKeyOf(infoOf(present)) !== key)
    return present.version
      ? { state: 'not-needed', reason: 'it runs another version' }
      : {
          state: 'deployed-since',
          revision: present.number,
          reason: `${whatHappened({ present: { revision: present.number, by: present.by } })} outside the Fleet`,
        };
  const isOther = before && (before.essence !== present.essence || present.outcome !== 'succeeded');
  if (isOther) return before.number;
  const reason =
    revisions.length < present.number
      ? 'it no longer keeps an earlier version; deploy that commit with --allow-older'
      : 'it has no earlier version; "falsework destroy" removes it';
  return { state: 'failed', reason };
}

export function withPin(record: ReleaseRecord, idPrefix: string, input: string): ReleaseRecord {
  const { pins = [] } = record;
  return pins.some((pin) => pin.idPrefix === idPrefix)
    ? record
    : { ...record, pins: [...pins, { idPrefix, input }].slice(-MOST_PINS) };
}

export function withoutPin(record: ReleaseRecord, idPrefix: string): ReleaseRecord {
  const pins = record.pins?.filter((pin) => pin.idPrefix !== idPrefix) ?? [];
  return pins.length === (record.pins?.length ?? 0) ? record : { ...record, pins: pins.length > 0 ? pins : undefined };
}

export function withBake(record: ReleaseRecord, target: QueryOf<'updateRecords'>): ReleaseRecord {
  const { bakedMs = 0, digest = ownDeployIn(record, target)?.essence } = target;
  const present = record.revisions.at(-1);
  if (!present || present.essence !== digest || (present.bakedMs ?? 0) >= bakedMs) return record;
  return { ...record, revisions: record.revisions.with(-1, { ...present, bakedMs }) };
}
