import { hasCode } from '../../kube/errors.js';
import type { Blueprint } from '../../plan/blueprint.js';
import { Superseded, type RunRef } from '../../protocol/failures.js';
import { keyOf, refOf } from '../../protocol/objects.js';
import { InvalidInput } from '../../protocol/problems.js';
import { digestOf, type ReleaseRecord } from '../../release/record.js';
import { close } from '../closing/close.js';
import { readOutputs } from '../closing/outputs.js';
import type { Opening, Order, RunLookup, Ticket } from '../contract.js';
import { isHelper } from '../plan-index.js';
import type { Session } from '../session.js';
import { checkCluster, inNamespace } from '../cluster.js';
import { isStoredInput, unwrap } from './order.js';
import { openingOf, revisionAfter } from './outline.js';
import { survey, type Survey } from './survey.js';
import { awaitTurn } from './turn.js';

export interface Opener {
  blueprints: Blueprint[];
  lookUp: RunLookup;
}

/**
 * Validates, compares, locks and records the run's intent. The survey comes before the lock, so that a bad input
 * supersedes nobody and a repeat writes nothing. It is made again if another run has been in between.
 */
export async function open(
  session: Session,
  order: Order,
  run: RunRef,
  { blueprints, lookUp }: Opener,
): Promise<{ opening: Opening; found: Survey }> {
  await checkCluster(session.worker, order.options.cluster);
  for (;;) {
    session.warnings.length = 0;
    const found = await survey(session, order, { blueprints, runId: run.runId });
    const isCurrent = async (): Promise<boolean> => (await session.records.read()).version === found.before.version;
    if (found.problems.length > 0) {
      if (await isCurrent()) throw new InvalidInput(found.problems);
      continue;
    }
    const turn = await awaitTurn(session, order, run, lookUp);
    if (turn === 'waited') continue;

    const opening = openingOf(found, order);
    if (turn === 'free' && isIdle(found, opening, order)) {
      if (!(await isCurrent())) continue;
      const outputs = order.verb === 'destroy' ? {} : await readOutputs(session, found.scene.index);
      return { opening: { ...opening, outputs }, found };
    }
    // Even a request that was aborted may have taken it.
    const lock = await takeLock(session, order, run).finally(() => leaveIfEnded(session, run, lookUp));
    if (lock === 'lost' || !(await isCurrent())) continue;
    const ticket = await commit(found, order, run, lock === 'impossible');
    if (ticket) return { opening: { ...opening, ticket }, found };
  }
}

/**
 * The opening of a deploy that has the last one's input and finds nothing to do. It takes no lock and writes nothing,
 * so it needs no janitor. Anything else is left to {@link open}.
 */
export async function openRepeat(
  session: Session,
  order: Order,
  blueprints: Blueprint[],
): Promise<Opening | undefined> {
  const { input, options } = order;
  const [{ record, version }] = await Promise.all([
    session.records.read(),
    checkCluster(session.worker, options.cluster),
  ]);
  const source = isStoredInput(input)
    ? input.digest
    : digestOf(record.salt, { resource: unwrap(input).resource, params: options.params ?? {} });
  const last = record.revisions.at(-1);
  if (last?.source !== source || last.outcome !== 'succeeded') return undefined;

  const found = await survey(session, order, { blueprints });
  const opening = openingOf(found, order);
  if (found.problems.length > 0 || !isIdle(found, opening, order)) return undefined;
  const [lease, now, outputs] = await Promise.all([
    session.lock.read(),
    session.records.read(),
    readOutputs(session, found.scene.index),
  ]);
  return lease || now.version !== version ? undefined : { ...opening, outputs };
}

function isIdle({ isNew, steps, before, history }: Survey, opening: Opening, { verb }: Order): boolean {
  if (opening.leaving || before.record.helpers.length > 0) return false;
  if (verb === 'destroy') return history.length === 0 && !opening.deletesNamespace;
  return !isNew && !steps.some(({ isActive }) => isActive);
}

async function takeLock(
  session: Session,
  { verb, release }: Order,
  run: RunRef,
): Promise<'held' | 'lost' | 'impossible'> {
  try {
    const take = (): Promise<boolean> => session.lock.take(run);
    return (await (verb === 'deploy' ? inNamespace(session, release.namespace, take) : take())) ? 'held' : 'lost';
  } catch (error) {
    const isTerminating = hasCode(error, 403) && error.causes.some(({ reason }) => reason === 'NamespaceTerminating');
    if (verb === 'destroy' && (isTerminating || hasCode(error, 404))) return 'impossible';
    throw error;
  }
}

/** An attempt can outlive its run and the janitor, and then nobody else would free the lock that it has just taken. */
async function leaveIfEnded(session: Session, run: RunRef, lookUp: RunLookup): Promise<void> {
  if ((await lookUp(run)) === 'open') return;
  await close(session.unstoppable(), { release: session.release, runId: run.runId, outcome: 'interrupted' });
  throw new Superseded('This run ended before it had opened.');
}

/** Returns nothing if the record has changed since the survey. */
async function commit(
  found: Survey,
  { verb, release, options }: Order,
  run: RunRef,
  isUnlocked: boolean,
): Promise<Ticket | undefined> {
  const { goal, scene, before } = found;
  const { session, record } = scene;
  const put = async (data: unknown): Promise<string> =>
    typeof data === 'string' ? data : session.store.put(record.salt, data);
  const hasSteps = scene.index.steps.size > 0 && !isUnlocked;
  const [plan, source] =
    verb === 'destroy'
      ? [hasSteps ? goal.origin?.plan : undefined]
      : await Promise.all([put(scene.index.stored), found.isNew ? put(goal.source) : '']);

  // A second attempt must not undo what the run has recorded since the first.
  if (before.record.openedBy !== run.runId) {
    recordIntent(found, run, verb === 'rollback', { plan: plan ?? '', source: source ?? '' });
    const written = await session.records.swap({ record, version: before.version });
    if (!written && !isUnlocked) return undefined;
  }
  const { serviceAccount, keepObjects } = options;
  const ticket = { verb, release, serviceAccount, runId: run.runId, revision: revisionAfter(found), plan };
  return { ...ticket, ...(isUnlocked && { unlocked: true }), ...(keepObjects && { keepObjects: true }) };
}

function recordIntent(found: Survey, run: RunRef, isRollback: boolean, stored: { plan: string; source: string }): void {
  const { goal, scene, steps, essence } = found;
  const record: ReleaseRecord = scene.record;
  record.openedBy = run.runId;
  for (const revision of record.revisions) if (revision.outcome === 'running') revision.outcome = 'interrupted';
  const helpers = new Map(record.helpers.map((ref) => [keyOf(ref), ref]));
  for (const { step, changes } of steps.filter(({ isActive }) => isActive)) {
    for (const { key, object } of changes) {
      const entry = record.objects[key];
      if (isHelper(step)) helpers.set(key, refOf(object));
      // The step may have to create it anew. The closing records the UID that it then has.
      else if (entry && !entry.unmarked) delete entry.uid;
    }
  }
  record.helpers = [...helpers.values()];
  if (!found.isNew) return;
  record.revisions.push({
    number: revisionAfter(found),
    outcome: 'running',
    rollbackTo: isRollback ? goal.origin?.number : undefined,
    startedAt: new Date(run.startedAt).toISOString(),
    run,
    kind: scene.index.stored.kind,
    ...stored,
    essence,
    captures: scene.captures,
  });
}
