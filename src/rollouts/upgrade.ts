import type { Client } from '@temporalio/client';
import type { Logger, Payload } from '@temporalio/common';
import { decodePayload, type HistoryEvent, type RunIds } from '../client/temporal.js';
import { shortDigest } from '../plan/names.js';
import { isMapping } from '../protocol/objects.js';
import type { Problem } from '../protocol/problems.js';
import { resourceIn } from '../protocol/workflows.js';
import { memoIn } from './client/chain.js';
import { runEndWith, type RolloutRequest, type RunEnd, type TargetHealth, type TargetRef } from './contract.js';
import { ROLLOUT_COMMANDS, type WaveApprovalRequest } from './protocol.js';
import { parseRollout } from './request.js';
import { onRunEnded } from './rules/runs.js';
import {
  idPrefixFor,
  initialState,
  tagOf,
  targetsOf,
  waveOf,
  type Ending,
  type RolloutState,
  type Target,
  type Wave,
} from './rules/state.js';
import { Turn } from './rules/turn.js';
import { beginBake, watchedIn } from './rules/watching.js';
import { failureIn } from './rules/waves.js';

// The one place that knows the Rollouts of 0.2.0. Today's workflow cannot replay them. So a worker resets each that is
// open to its start, where it reads from its old history how far it had come, and goes on from there.

type Decode = <Value>(payload: Payload | null | undefined) => Promise<Value | undefined>;

/** What 0.2.0 handed on when it continued as new. */
interface OldState
  extends
    Omit<RolloutRequest, 'options'>,
    Pick<RolloutState, 'tag' | 'startedAt' | 'isValidated' | 'isPaused' | 'ending'> {
  targets: (Target & { healthyMs?: number })[];
  waves: (Wave & { isBaked?: true })[];
  warnings: Problem[];
}

const LONGEST_CREDIT_MS = 30_000;
/** Signals and updates are read from the old history, and must not be applied a second time. */
const REAPPLY_NOTHING = { resetReapplyExcludeTypes: [1, 2] };

/** Runs before a worker polls. Of several workers, the first resets a run, and Temporal knows the others' requests as the same. */
export async function upgradeOpenRollouts(client: Client, taskQueue: string, logger: Logger): Promise<void> {
  const query = `WorkflowType = "rollout" AND TaskQueue = ${JSON.stringify(taskQueue)} AND ExecutionStatus = "Running"`;
  for await (const listed of client.workflow.list({ query })) {
    if (memoIn(listed).format) continue;
    const { workflowId, runId } = listed;
    const handle = client.workflow.getHandle(workflowId, runId);
    const [run, { events }] = await Promise.all([handle.describe(), handle.fetchHistory()]);
    const firstTask = events?.find((event) => event.workflowTaskCompletedEventAttributes);
    // One that was started under another ID only waits for its child, and today's workflow replays that.
    const isParent = events?.some(
      (event) => event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowType?.name === 'rollout',
    );
    if (run.status.name !== 'RUNNING' || memoIn(run).format || !firstTask || isParent) continue;
    await client.workflowService.resetWorkflowExecution({
      namespace: client.options.namespace,
      workflowExecution: { workflowId, runId },
      workflowTaskFinishEventId: firstTask.eventId,
      reason: 'Falsework was upgraded. The Rollout goes on in a new run',
      requestId: runId,
      ...REAPPLY_NOTHING,
    });
    logger.info('Took up a Rollout of an earlier version', { workflowId });
  }
}

export async function stateOfOldRun(client: Client, { workflowId, runId }: RunIds): Promise<RolloutState> {
  const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  return stateAfter(events ?? [], (payload) => decodePayload(client, payload));
}

export async function stateAfter(events: HistoryEvent[], decode: Decode): Promise<RolloutState> {
  const turn = new Turn(await firstStateOf(events[0] ?? {}, decode), timeOf(events.at(-1)));
  const { state } = turn;
  const byPrefix = new Map(state.targets.map((target) => [idPrefixFor(state, target), target]));
  const targetOf = (workflowId?: string | null): Target | undefined =>
    byPrefix.get(workflowId?.replace(/\w+$/, '') ?? '');
  const looks = new Map<string, TargetRef[]>();

  for (const event of events) {
    const { activityTaskScheduledEventAttributes: asked, activityTaskCompletedEventAttributes: answered } = event;
    const child = event.startChildWorkflowExecutionInitiatedEventAttributes;
    const [end, ended] = (await childEndIn(event, decode)) ?? [];
    await takeCommand(state, event, decode);

    if (event.workflowExecutionCancelRequestedEventAttributes)
      state.ending = { ...state.ending, outcome: 'cancelled', undoes: false };
    if (asked?.activityType?.name === 'pinTargets') state.isValidated = true;
    if (asked?.activityType?.name === 'planUndo') state.ending ??= failureOf(state);
    if (asked?.activityType?.name === 'watchTargets')
      looks.set(
        String(event.eventId),
        (await decode<{ targets: TargetRef[] }>(asked.input?.payloads?.[0]))?.targets ?? [],
      );
    const lookedAt = answered && looks.get(String(answered.scheduledEventId));
    for (const [index, health] of (
      lookedAt && (await decode<TargetHealth[]>(answered.result?.payloads?.[0]))
    )?.entries() ?? [])
      takeLook(turn, byPrefix.get(lookedAt?.[index]?.idPrefix ?? ''), health, timeOf(event));

    const started = targetOf(child?.workflowId);
    const { revision: to } = (started && (await decode<{ revision?: number }>(child?.input?.payloads?.[0]))) ?? {};
    if (started) takeStart(state, started, timeOf(event), child?.workflowType?.name === 'rollback' ? to : undefined);
    const target = targetOf(ended);
    if (end && target?.run) onRunEnded(turn, target, end);
  }
  for (const target of watchedIn(state)) target.watch = { ...target.watch, at: undefined };
  const current = state.waves.findLast(({ hasBegun }) => hasBegun);
  if (current && watchedIn(state).some(({ watch }) => watch.healthyMs > 0)) current.bake ??= 'running';
  return state;
}

async function firstStateOf(event: HistoryEvent, decode: Decode): Promise<RolloutState> {
  const { input, memo, taskQueue, firstExecutionRunId } = event.workflowExecutionStartedEventAttributes ?? {};
  const [first, options] = await Promise.all([0, 1].map((index) => decode<object>(input?.payloads?.[index])));
  if (isMapping(first) && 'continued' in first) return upgradeState(first.continued as OldState);
  const request = parseRollout(
    options ? { resource: resourceIn(first), options } : first,
    undefined,
    taskQueue?.name ?? '',
  );
  request.options.by ??= await decode<string>(memo?.fields?.by);
  return initialState(request, { tag: tagOf(firstExecutionRunId ?? ''), startedAt: timeOf(event), surroundings: {} });
}

function upgradeState({
  name,
  source,
  onFailure,
  isDryRun,
  isValidated,
  isPaused,
  ending,
  warnings,
  ...old
}: OldState): RolloutState {
  const { by, commit, note } = old.targets[0]?.options ?? {};
  const digest = shortDigest(old.tag, 12);
  const request = {
    name,
    digest,
    source,
    onFailure,
    isDryRun,
    options: { by, commit, note },
    targets: old.targets,
    waves: old.waves,
  };
  const state = initialState(request, { tag: old.tag, startedAt: old.startedAt, surroundings: {} });
  const targets = old.targets.map(
    ({ name, wave, release, taskQueue, options, input, unavailable, ...target }, index): Target => {
      const { state: standing, reason, revision, undo, mayHaveChanged, healthyMs = 0 } = target;
      const watch = standing === 'ready' ? { healthyMs } : undefined;
      const { storedInput } = state.targets[index] ?? {};
      const asked = { name, wave, release, taskQueue, options, input, unavailable };
      return {
        ...asked,
        state: standing,
        reason,
        revision,
        undo,
        mayHaveChanged,
        watch,
        storedInput,
        isUndone: undo && true,
      };
    },
  );
  const waves = old.waves.map(({ isBaked, ...wave }): Wave => {
    const hasBegun = targets.some(
      (target) => target.wave === wave.name && target.state !== 'pending' && target.state !== 'skipped',
    );
    return { ...wave, ...(hasBegun && { hasBegun }), ...(isBaked && { bake: 'passed' }) };
  });
  return {
    ...state,
    targets,
    waves,
    isValidated,
    isPaused,
    ending,
    warnings: warnings.map((problem) => ({ problem, targets: [] })),
  };
}

async function takeCommand(state: RolloutState, event: HistoryEvent, decode: Decode): Promise<void> {
  const signal = event.workflowExecutionSignaledEventAttributes;
  const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest?.input;
  const command = signal?.signalName ?? update?.name;
  if (!ROLLOUT_COMMANDS.some((each) => each === command)) return;
  const given = await decode<unknown>((signal?.input ?? update?.args)?.payloads?.[0]);

  if (command === 'undo') state.ending = { ...(state.ending ?? failureOf(state, 'cancelled')), undoes: true };
  if (command === 'pause' || command === 'resume') state.isPaused = command === 'pause';
  const skipped = command === 'skip' && state.targets.find(({ name }) => name === given);
  if (skipped) Object.assign(skipped, { state: 'skipped', reason: undefined, watch: undefined });
  if (command !== 'approve') return;

  const {
    step,
    wave: name = step,
    by,
    comment,
  } = (isMapping(given) ? given : { wave: given || undefined }) as WaveApprovalRequest & { step?: string };
  // A signal that names no wave may have come when none waited. It is left out, and the wave then asks again.
  const isWaiting = (wave: Wave): boolean =>
    !wave.approval && targetsOf(state, wave).some((target) => target.state === 'pending');
  const wave = state.waves.find(
    (each) => each.needsApproval && (name ? each.name === name : update && isWaiting(each)),
  );
  if (wave) wave.approval ??= { by, comment, at: new Date(timeOf(event)).toISOString() };
  state.needsFreshLook = true;
}

function takeStart(state: RolloutState, target: Target, since: number, rollsBackTo?: number): void {
  const verb = rollsBackTo === undefined ? 'deploy' : 'rollback';
  target.run = { id: 0, verb, since, hasStarted: true, wasFound: true };
  if (verb === 'rollback')
    return void Object.assign(target, { undo: { state: 'running' }, undoPlan: { fromDigest: '', to: rollsBackTo } });
  Object.assign(target, { state: 'deploying', mayHaveChanged: true });
  const wave = waveOf(state, target);
  wave.hasBegun = true;
  state.needsFreshLook = false;
  for (const earlier of state.waves.slice(0, state.waves.indexOf(wave))) earlier.bake = 'passed';
  beginBake(state);
}

function takeLook(turn: Turn, target: Target | undefined, { state, reason = '' }: TargetHealth, at: number): void {
  if (!target?.watch) return;
  if (state === 'failed') return turn.fail(target, reason);
  const creditMs = state === 'healthy' ? Math.min(at - (target.watch.at ?? at), LONGEST_CREDIT_MS) : 0;
  target.watch = { at, healthyMs: target.watch.healthyMs + creditMs };
}

async function childEndIn(
  event: HistoryEvent,
  decode: Decode,
): Promise<[RunEnd, string | null | undefined] | undefined> {
  const completed = event.childWorkflowExecutionCompletedEventAttributes;
  if (completed)
    return [runEndWith(await decode(completed.result?.payloads?.[0])), completed.workflowExecution?.workflowId];
  const failed = event.childWorkflowExecutionFailedEventAttributes;
  const stopped =
    failed ??
    event.childWorkflowExecutionCanceledEventAttributes ??
    event.childWorkflowExecutionTerminatedEventAttributes;
  const { message } = (await decode<{ message: string }>(failed?.failure?.encodedAttributes)) ?? failed?.failure ?? {};
  return stopped
    ? [{ outcome: 'failed', reason: message ?? 'its run was cancelled' }, stopped.workflowExecution?.workflowId]
    : undefined;
}

function failureOf(state: RolloutState, otherwise: 'failed' | 'cancelled' = 'failed'): Ending {
  const cause = otherwise === 'failed' ? 'a target did not stay healthy, or did not answer' : undefined;
  return { outcome: otherwise, cause, ...failureIn(state), undoes: true };
}

function timeOf({ eventTime }: HistoryEvent = {}): number {
  return Number(eventTime?.seconds) * 1000 + Math.floor((eventTime?.nanos ?? 0) / 1e6);
}
