import { mapValues } from '../../collections.js';
import { leavesOf } from '../../plan/parameters.js';
import { isAncestor, olderCommitRefusal } from '../../protocol/lineage.js';
import { canonicalJson } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { shortCommit, truncated } from '../../protocol/text.js';
import { isCommitted, versionKey, type Version } from '../../protocol/version.js';
import { digestOf, type ReleaseRecord, type Revision } from '../../release/record.js';
import { maskData, maskOf } from '../model/mask.js';
import { digestsOf } from './digests.js';
import { rollbackToOf, type Goal } from './goal.js';
import type { Snapshot } from './snapshot.js';

const MOST_HELD = 50;
const LONGEST_SHOWN = 200;

/** A version's rules hold under the lock, so no two deploys can pass them side by side. */
export function versionProblems({ version, options, index }: Goal, { record, history }: Snapshot): Problem[] {
  if (!version) return [];
  const present = history.findLast((each) => each.version && !each.isUndone)?.version?.lineage;
  const { essence } = digestsOf(record.salt, index.stored.plan);
  const messages = [
    !options.allowOlder &&
      isAncestor(version.lineage, present) &&
      olderCommitRefusal(version.commit ?? '', present?.commit ?? '', 'runs there'),
    !options.allowRolledBack && isHeld(record, version, essence) && rolledBackRefusal(version),
  ];
  return messages.flatMap((message) => (message ? { message } : []));
}

export function isHeld({ salt, heldVersions = [] }: ReleaseRecord, version: Version, essence?: string): boolean {
  return heldVersions.includes(holdOf(salt, version, essence));
}

export function rolledBackRefusal({ commit }: Version): string {
  return `this version${commit ? ` (${shortCommit(commit)})` : ''} was rolled back there; deploy a new one, or pass --allow-rolled-back`;
}

/** A dirty tree may hold anything, so its versions are told apart by their objects too. */
function holdOf(salt: string, version: Version, essence?: string): string {
  return digestOf(salt, [versionKey(version), isCommitted(version) ? '' : essence]);
}

/** A commit that changes no object still becomes the version. */
export function isNewVersion({ version }: Goal, last: Revision | undefined): boolean {
  const { shownParams, ...present } = last?.version ?? {};
  const identityOf = (each: Partial<Version>): string => canonicalJson({ ...each, lineage: undefined });
  return version !== undefined && identityOf(version) !== identityOf(present);
}

/** A rollback holds the versions that it leaves, and a version that is deployed is held no more. */
export function heldVersionsAfter(
  goal: Goal,
  { salt, revisions, heldVersions = [] }: ReleaseRecord,
  next: Revision,
): string[] | undefined {
  const holdsOf = (some: Revision[]): string[] =>
    some.flatMap(({ version, essence }) => (version ? holdOf(salt, version, essence) : []));
  const since = goal.options.undo && goal.endsRelease ? 0 : rollbackToOf(goal);
  const left = since === undefined ? [] : holdsOf(revisions.filter(({ number }) => number > since));
  const [deployed] = goal.endsRelease ? [] : holdsOf([next]);
  const held = [...new Set([...heldVersions, ...left])].filter((each) => each !== deployed);
  return held.length > 0 ? held.slice(-MOST_HELD) : undefined;
}

export function recordedVersion({ version, origin, index }: Goal): Revision['version'] {
  if (!version) return origin?.version;
  // A chart that is rendered later may put any of its values into a Secret.
  const unrendered = index.plan.spec.steps.flatMap(({ isPostponed, chart }) =>
    isPostponed ? leavesOf(chart?.values) : [],
  );
  const mask = maskOf([...index.stored.secrets, ...unrendered]);
  const shown = (value: unknown): unknown => {
    const masked = maskData(value, mask);
    const text = typeof masked === 'string' ? masked : JSON.stringify(masked);
    return text.length > LONGEST_SHOWN
      ? `${truncated(text, LONGEST_SHOWN)} (${digestOf('', masked).slice(0, 8)})`
      : masked;
  };
  return { ...version, shownParams: mapValues(version.params, shown) };
}
