import { isDeepStrictEqual } from 'node:util';
import { mapValues } from '../../collections.js';
import { pathIn } from '../../plan/merging.js';
import { isDecrypted, resolveParameters } from '../../plan/parameters.js';
import { ownerOf } from '../../plan/phases.js';
import type { Approval } from '../../protocol/approvals.js';
import type { RunRef } from '../../protocol/failures.js';
import { isMapping, keyOf, refOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { truncated } from '../../protocol/text.js';
import { isMarkedBy } from '../../release/marks.js';
import {
  DEFAULT_KEEP_REVISIONS,
  fallbackAmong,
  lastGood,
  presentDigestOf,
  type Entry,
  type JobMark,
  type ReleaseRecord,
  type Revision,
} from '../../release/record.js';
import type { RunContext, RunOutcome } from '../contract.js';
import { fingerprintOf } from '../model/fingerprints.js';
import { isJob } from '../model/kinds.js';
import { maskData, MASKED, maskOf } from '../model/mask.js';
import { isHelper, ruleFor, type PlanIndex, type PlanItem } from '../model/plan-index.js';
import { writes } from './compare.js';
import { digestsOf } from './digests.js';
import { needsProof } from './effects.js';
import { rollbackToOf, VERB_RULES, type Goal, type Source } from './goal.js';
import type { Decision } from './index.js';
import { changesData, configFor } from './manifests.js';
import { sharedFieldsOf } from './shared-fields.js';
import type { Live, Snapshot } from './snapshot.js';
import { isHook } from './tasks.js';
import { heldVersionsAfter, recordedVersion } from './versions.js';

const LONGEST_MESSAGE = 1000;

/** The record that a run commits before its first write. It lists all that the run may create. */
export function withIntent(
  goal: Goal,
  decision: Decision,
  run: RunRef,
  stored: Pick<Revision, 'plan' | 'source' | 'captures' | 'adopted' | 'renderings'>,
): ReleaseRecord {
  const { index, origin, endsRelease, params, options } = goal;
  const { revision: number, makesRevision, unknowns } = decision;
  const { by, commit, note, skipGates, breakFreeze, partOf, approvals, undo } = options;
  const record = withPlannedWrites(decision);
  const earlier = record.revisions.map((each): Revision => ({
    ...each,
    ...(each.outcome === 'running' && { outcome: 'interrupted' }),
    ...(undo && each.number > (origin?.number ?? 0) && { isUndone: true }),
  }));
  const started = { startedAt: new Date(run.startedAt).toISOString(), run, by, commit, note, brokeFreeze: breakFreeze };
  const revision: Revision = {
    number,
    outcome: 'running',
    rollbackTo: rollbackToOf(goal),
    restarts: options.steps,
    skippedGates: skipGates,
    partOf,
    approvals,
    ...started,
    commit: commit ?? origin?.commit,
    params: params ?? origin?.params,
    version: recordedVersion(goal),
    kind: index.stored.kind,
    ...digestsOf(record.salt, index.stored.plan),
    ...(index.stored.secrets.length === 0 && { isPublic: true }),
    ...stored,
  };
  const revisions = makesRevision ? [...earlier, revision] : earlier;
  const decidesLater = decision.steps.some(({ mustDecide }) => mustDecide) || index.outputIds.size > 0;
  return {
    ...record,
    keepRevisions: options.keepRevisions ?? record.keepRevisions,
    openedBy: run.runId,
    openedAt: Math.max(run.startedAt, record.openedAt ?? 0),
    destroying: endsRelease && started,
    heldVersions: heldVersionsAfter(goal, record, revision),
    deciding: decidesLater
      ? { options: { ...options, params: undefined }, undecided: [...unknowns.steps.keys()], decided: [] }
      : undefined,
    revisions,
  };
}

/** Lists the helpers that a decision makes, and forgets the UIDs of the objects that it makes anew. */
function withPlannedWrites({ record, steps, unknowns }: Decision): ReleaseRecord {
  const objects = { ...record.objects };
  const helpers = new Map<string, ObjectRef>(record.helpers.map((ref) => [keyOf(ref), ref]));
  for (const change of steps.flatMap(({ runs, changes }) => (runs ? changes : []))) {
    const { key, step, object, action, mustRestart } = change;
    const entry = objects[key];
    const isMadeAnew = (action === 'create' || action === 'replace') && !unknowns.steps.has(ownerOf(step));
    if (isHelper(step)) helpers.set(key, refOf(object));
    // A new object's UID is recorded when the run ends.
    else if (entry && isMadeAnew && !entry.unmarked) objects[key] = { ...entry, uid: undefined };
    else if (entry && mustRestart) objects[key] = { ...entry, mustRestart };
    if (objects[key] && writes(change))
      objects[key] = { ...objects[key], fingerprint: undefined, ...(needsProof(change) && { isUnproven: true }) };
  }
  return { ...record, objects, helpers: [...helpers.values()] };
}

/**
 * Adds the intent of a step that was decided as it started, on the record `before`. Other steps have gone on since, and
 * what they have recorded stays. Of two attempts, the first counts.
 */
export function withStepIntent(
  current: ReleaseRecord,
  { index, starting }: Goal,
  { record: before, runId }: Snapshot,
  decision: Decision,
  rendering?: { digest: string; hasSecrets: boolean },
): ReleaseRecord {
  const step = starting?.step ?? '';
  const { deciding = { options: {}, undecided: [step], decided: [] } } = current;
  if (deciding.decided.includes(step)) return current;
  const after = withPlannedWrites(decision);
  const changes = decision.steps.flatMap((each) => each.changes);
  const own = new Set(changes.map(({ key }) => key));
  const merged = <Value>(pick: (record: ReleaseRecord) => Record<string, Value>): Record<string, Value> => {
    const isOurs = (key: string): boolean => own.has(key) || isDeepStrictEqual(pick(current)[key], pick(before)[key]);
    const others = Object.entries(pick(current)).filter(([key]) => !isOurs(key));
    return Object.fromEntries([...Object.entries(pick(after)).filter(([key]) => isOurs(key)), ...others]);
  };
  const objects = merged((record) => record.objects);
  // By the time that its readers are decided, configuration has been written, and they could not tell that it changed.
  const reconfigured = new Set(
    changes.filter(({ manifest, live }) => changesData(manifest, live)).map(({ key }) => key),
  );
  for (const reader of reconfigured.size > 0 ? index.items.values() : []) {
    const entry = objects[reader.key];
    if (entry && configFor(index, reader).some(({ key }) => reconfigured.has(key)))
      objects[reader.key] = { ...entry, mustRestart: true };
  }
  const withRendering = (revision: Revision): Revision =>
    rendering && revision.run.runId === runId
      ? {
          ...revision,
          renderings: { ...revision.renderings, [step]: rendering.digest },
          ...(rendering.hasSecrets && { isPublic: undefined }),
        }
      : revision;
  return {
    ...current,
    objects,
    jobs: merged((record) => record.jobs),
    helpers: [...new Map([...current.helpers, ...after.helpers].map((ref) => [keyOf(ref), ref])).values()],
    revisions: current.revisions.map(withRendering),
    deciding: { ...deciding, decided: [...deciding.decided, step] },
  };
}

/** The objects that a run adopts, as they are now, so that a rollback can give them back. */
export function adoptedIn({ steps, record }: Decision): Record<string, KubeObject> | undefined {
  const adopted = steps
    .flatMap(({ changes }) => changes)
    .flatMap(({ key, live }) => (live && record.objects[key]?.unmarked === 'adopting' ? [[key, live] as const] : []));
  return adopted.length > 0 ? Object.fromEntries(adopted) : undefined;
}

/** For objects that a step turns out to create, although they existed when the run began. */
export function withoutUids(record: ReleaseRecord, keys: string[]): ReleaseRecord {
  const objects = { ...record.objects };
  for (const key of keys) if (objects[key]) objects[key] = { ...objects[key], uid: undefined };
  return { ...record, objects };
}

export function withEntry(record: ReleaseRecord, key: string, fields: Partial<Entry>): ReleaseRecord {
  const entry = record.objects[key];
  return entry ? { ...record, objects: { ...record.objects, [key]: { ...entry, ...fields } } } : record;
}

export function withKept(record: ReleaseRecord, keys: string[]): ReleaseRecord {
  const objects = { ...record.objects };
  for (const key of keys) if (objects[key]) objects[key] = { ...objects[key], kept: true };
  return { ...record, objects };
}

/** The latest revisions, and however old they are, the last good one and those that an undo would need. */
export function retained(
  { revisions, keepRevisions }: ReleaseRecord,
  most = keepRevisions ?? DEFAULT_KEEP_REVISIONS,
): Revision[] {
  const undoable = revisions.findLastIndex(
    ({ partOf, rollbackTo, essence }) => partOf && !rollbackTo && essence === presentDigestOf(revisions),
  );
  const needed = [
    lastGood(revisions),
    revisions[undoable],
    undoable > 0 && fallbackAmong(revisions.slice(0, undoable)),
    // Many commits in a row may change nothing of this release.
    revisions.at(-1)?.version &&
      fallbackAmong(revisions.filter(({ essence }) => essence !== presentDigestOf(revisions))),
  ];
  return revisions.filter((each, at) => at >= revisions.length - most || needed.includes(each));
}

/** The objects whose UID the record lacks, since a run was about to create or adopt them. */
export function unidentifiedIn({ objects }: ReleaseRecord): Entry[] {
  return Object.values(objects).filter(({ uid, unmarked }) => !uid || unmarked === 'adopting');
}

/** The record at the end of a run. `live` holds those of its unidentified objects that exist. */
export function withOutcome(record: ReleaseRecord, end: RunOutcome, live: Live, endedAt: string): ReleaseRecord {
  const { runId, release, outcome } = end;
  const message = end.message && truncated(end.message, LONGEST_MESSAGE);
  const objects = { ...record.objects };
  for (const [key, object] of live) {
    const entry = objects[key];
    if (entry && isMarkedBy(object, release))
      objects[key] = { ...entry, uid: object.metadata.uid, unmarked: undefined };
  }
  const ended = { ...record, objects, deciding: undefined };
  const ours = record.revisions.find(({ run }) => run.runId === runId);
  if (ours?.outcome !== 'running') return ended;
  const all = record.revisions.map((each) => (each === ours ? { ...ours, outcome, message, endedAt } : each));
  return { ...ended, revisions: retained({ ...record, revisions: all }, end.keepRevisions) };
}

/** Only a success changes the rules: its guards take over, its adoptions count, and what it pruned is forgotten. */
export function afterSuccess(record: ReleaseRecord, index: PlanIndex, context: RunContext): ReleaseRecord {
  const { endsRelease, restoresRevision } = VERB_RULES[context.verb];
  const objects: ReleaseRecord['objects'] = {};
  for (const [key, entry] of Object.entries(record.objects)) {
    const step = index.items.get(key)?.step;
    if (step && !isHelper(step)) {
      const {
        protected: wasProtected,
        pendingProtection,
        mustRestart,
        isUnproven,
        oldStatus,
        adoption,
        ...lasting
      } = entry;
      objects[key] = {
        ...lasting,
        ...(step.protect && { protected: true }),
        ...(adoption && { adoption: { ...adoption, succeeded: true } }),
      };
    } else if (entry.kept && !entry.givingBack && !context.keepObjects) {
      // After a destroy, revisions count from 1 again.
      objects[key] = endsRelease ? { ...entry, adoption: undefined } : entry;
    }
  }
  const jobs = Object.entries(record.jobs).flatMap(([key, mark]): [string, JobMark][] => {
    if (mark.once || (index.items.has(key) && !endsRelease)) return [[key, mark]];
    // Going forward again, however much later, must not repeat a migration.
    return !endsRelease && (restoresRevision || mark.rolledBack) ? [[key, { ...mark, rolledBack: true }]] : [];
  });
  // A destroy leaves what a reinstall needs: the salt, kept objects and the Jobs that ran once.
  const { pendingFixed: fixed = record.fixed, rolls, ...rest } = record;
  // The charts that were rendered during the run count for whether the next deploy is a repeat.
  const revisions = record.revisions.map((each) =>
    each.run.runId === context.runId && each.renderings
      ? { ...each, ...digestsOf(record.salt, index.stored.plan) }
      : each,
  );
  const next = { ...rest, objects, fixed, revisions, jobs: Object.fromEntries(jobs) };
  return endsRelease ? withoutRevisions(next) : next;
}

/** A record holds ten revisions in one Secret. The stored source has each value whole. */
const LONGEST_VALUE = 500;

/** The value of each of a Plan's parameters, given or default, as `history` may show it. */
export function parametersOf({ resource, params = {} }: Source, secrets: string[]): Record<string, unknown> {
  const { spec } = resource as {
    spec?: { parameters?: Record<string, { secret?: boolean; default?: unknown } | null> };
  };
  const mask = maskOf(secrets);
  const shown = (value: unknown, isSecret = false): unknown => {
    if (isSecret && isMapping(value) && 'secretKeyRef' in value) return value;
    if (isSecret || secrets.includes(value as string)) return MASKED;
    const masked = maskData(value, mask);
    const text = typeof masked === 'string' ? masked : JSON.stringify(masked ?? null);
    return text.length > LONGEST_VALUE ? truncated(text, LONGEST_VALUE) : masked;
  };
  const declared = Object.entries(isMapping(spec?.parameters) ? spec.parameters : {});
  const valueOf = (name: string, { secret, default: byDefault }: { secret?: boolean; default?: unknown }): unknown => {
    const given = Object.entries(params).filter(([key]) => pathIn(key)[0] === name);
    const isSecret = secret || given.some(([, value]) => isDecrypted(value));
    const isWhole = given.every(([key, value]) => key === name && !isMapping(value));
    if (isWhole || isSecret) return shown(Object.hasOwn(params, name) ? params[name] : byDefault, isSecret);
    return shown(resolveParameters(spec?.parameters, params).get(name));
  };
  return Object.fromEntries(declared.map(([name, each]) => [name, valueOf(name, each ?? {})]));
}

export function withApproval(record: ReleaseRecord, runId: string, approval: Approval): ReleaseRecord {
  const added = (approvals: Approval[] = []): Approval[] => [
    ...approvals.filter(({ step }) => step !== approval.step),
    approval,
  ];
  const { destroying } = record;
  if (destroying?.run.runId === runId)
    return { ...record, destroying: { ...destroying, approvals: added(destroying.approvals) } };
  const revisions = record.revisions.map((each) =>
    each.run.runId === runId ? { ...each, approvals: added(each.approvals) } : each,
  );
  return { ...record, revisions };
}

const MOST_FORMER_REVISIONS = 20;

/** After a destroy, revisions count from 1 again. The earlier ones stay for `history`, without their stored data. */
function withoutRevisions({ destroying, ...record }: ReleaseRecord): ReleaseRecord {
  const ended = record.revisions.map((each) =>
    each === record.revisions.at(-1) ? { ...each, destroyed: destroying } : each,
  );
  return {
    ...record,
    revisions: [],
    hookOutputs: undefined,
    formerRevisions: [...(record.formerRevisions ?? []), ...ended].slice(-MOST_FORMER_REVISIONS),
  };
}

/** The lasting objects that have been written since their fingerprint was taken. */
export function lackingFingerprints({ objects }: ReleaseRecord, index: PlanIndex): PlanItem[] {
  const lasts = ({ step, object }: PlanItem): boolean => !isHelper(step) && !isJob(object) && !isHook(step, object);
  return [...index.items.values()].filter(
    (item) => objects[item.key] && !objects[item.key]?.fingerprint && lasts(item),
  );
}

/** A step's rules may change while its objects do not, so those are noted anew for all. */
export function withFingerprints(record: ReleaseRecord, index: PlanIndex, live: Live): ReleaseRecord {
  const written = new Set(lackingFingerprints(record, index).map(({ key }) => key));
  const isPublic = (text: string): boolean => !index.stored.secretParameters?.some((secret) => text.includes(secret));
  const objects = mapValues(record.objects, (entry, key): Entry => {
    const [item, found] = [index.items.get(key), written.has(key) ? live.get(key) : undefined];
    const shared = item && found ? sharedFieldsOf(item.step, item.object, found) : [];
    const taken =
      found && isMarkedBy(found, index.plan.metadata)
        ? { ...fingerprintOf(found, shared), ...(shared.length > 0 && { shared }) }
        : entry.fingerprint;
    if (!item || !taken) return entry;
    const rule = ruleFor(item.step, item.object);
    const readiness =
      item.step.wait === false
        ? false
        : rule && isPublic(JSON.stringify(rule)) && { ready: rule.ready, failed: rule.failed };
    return { ...entry, fingerprint: { ...taken, readiness } };
  });
  return { ...record, objects };
}
