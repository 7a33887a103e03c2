import { mapValues } from '../../collections.js';
import { isSecret } from '../../plan/late-values.js';
import { leavesOf } from '../../plan/parameters.js';
import { objectsIn } from '../../plan/phases.js';
import { isAncestor, olderCommitRefusal } from '../../protocol/lineage.js';
import { canonicalJson } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { shortCommit, truncated } from '../../protocol/text.js';
import { isCommitted, versionKey, type Version } from '../../protocol/version.js';
import { digestOf, type ReleaseRecord, type Revision } from '../../release/record.js';
import { maskData, MASKED, maskOf } from '../model/mask.js';
import { digestsOf } from './digests.js';
import { rollbackToOf, type Goal } from './goal.js';
import type { Snapshot } from './snapshot.js';

const MOST_HELD = 50;
const SHORTEST_SECRET = 4;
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
  return holdsOf(salt, version, essence).some((hold) => heldVersions.includes(hold));
}

export function rolledBackRefusal({ commit }: Version): string {
  return `this version${commit ? ` (${shortCommit(commit)})` : ''} was rolled back there; deploy a new one, or pass --allow-rolled-back`;
}

/** The second is for just these objects. It serves for a dirty tree, and where only an environment's values were bad. */
function holdsOf(salt: string, version: Version, essence?: string): [string, string] {
  const exact = digestOf(salt, [versionKey(version), essence]);
  return [isCommitted(version) ? digestOf(salt, versionKey(version)) : exact, exact];
}

/** A commit that changes no object still becomes the version. */
export function isNewVersion({ version }: Goal, last: Revision | undefined): boolean {
  const { shownParams, hiddenParams, ...present } = last?.version ?? {};
  const identityOf = (each: Partial<Version>): string => canonicalJson({ ...each, lineage: undefined });
  return version !== undefined && identityOf(version) !== identityOf(present);
}

/** A rollback holds the versions that it leaves, and a version that is deployed is held no more. */
export function heldVersionsAfter(
  goal: Goal,
  { salt, revisions, heldVersions = [] }: ReleaseRecord,
  next: Revision,
): string[] | undefined {
  const since = goal.options.undo && goal.endsRelease ? 0 : rollbackToOf(goal);
  const deployed: string[] = next.version && !goal.endsRelease ? holdsOf(salt, next.version, next.essence) : [];
  const left = revisions.flatMap(({ number, version, essence }) => {
    const holds = version && number > (since ?? Infinity) ? holdsOf(salt, version, essence) : [];
    return holds.find((hold) => !deployed.includes(hold)) ?? [];
  });
  const held = [...new Set([...heldVersions, ...left])].filter((hold) => !deployed.includes(hold));
  return held.length > 0 ? held.slice(-MOST_HELD) : undefined;
}

export function recordedVersion({ version, origin, index }: Goal): Revision['version'] {
  if (!version) return origin?.version;
  // A chart that is rendered later may put any of its values into a Secret.
  const unrendered = index.plan.spec.steps.flatMap(({ isPostponed, chart }) =>
    isPostponed ? leavesOf(chart?.values) : [],
  );
  const { secrets, secretParameters = [] } = index.stored;
  const mask = maskOf([...secretParameters, ...unrendered]);
  let visible: string | undefined;
  const isInSecretsAlone = (text: string): boolean =>
    text.length >= SHORTEST_SECRET &&
    secrets.some((secret) => secret.includes(text) || secret === Buffer.from(text, 'base64').toString()) &&
    !(visible ??= JSON.stringify(objectsIn(index.plan).filter((each) => !isSecret(each)))).includes(
      JSON.stringify(text).slice(1, -1),
    );
  const hiddenParams = Object.keys(version.params).filter((key) =>
    leavesOf(version.params[key]).some(isInSecretsAlone),
  );
  const shown = (value: unknown): unknown => {
    const masked = maskData(value, mask);
    const text = typeof masked === 'string' ? masked : JSON.stringify(masked);
    return text.length > LONGEST_SHOWN
      ? `${truncated(text, LONGEST_SHOWN)} (${digestOf('', masked).slice(0, 8)})`
      : masked;
  };
  return {
    ...version,
    hiddenParams,
    shownParams: mapValues(version.params, (value, key) => (hiddenParams.includes(key) ? MASKED : shown(value))),
  };
}
