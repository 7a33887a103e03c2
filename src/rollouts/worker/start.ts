import type { Client } from '@temporalio/client';
import { z } from 'zod';
import { describeIfKnown, firstEventOf, type RunIds } from '../../client/temporal.js';
import { parse } from '../../plan/issues.js';
import { isMapping } from '../../protocol/objects.js';
import { OPTIONS, type DeployOptions } from '../../protocol/options.js';
import { refuse } from '../../protocol/problems.js';
import { requestOfRun } from '../client/chain.js';
import { RolloutHandle } from '../client/handle.js';
import type { UndoInput } from '../contract.js';
import { rolloutId, type RolloutMemo } from '../protocol.js';
import { parseRollout } from '../request.js';
import { initialState, tagOf, type Ending, type RolloutState, type Target } from '../rules/state.js';
import { rolloutName } from '../schema.js';
import { stateOfOldRun } from '../upgrade.js';

/** What a workflow knows of its own start. */
export interface Start {
  firstExecutionRunId: string;
  startedAt: number;
  by?: string;
}

const undoSchema = z.strictObject({
  undo: z.strictObject({ name: rolloutName, runId: z.uuid() }),
  options: z
    .strictObject({
      by: OPTIONS.by.schema,
      note: OPTIONS.note.schema,
      skipGates: OPTIONS.skipGates.schema,
      adopt: OPTIONS.adopt.schema,
      unfix: OPTIONS.unfix.schema,
      alsoDelete: OPTIONS.alsoDelete.schema,
    })
    .partial()
    .optional(),
});

/** The state in which a Rollout begins: from its input, as the undo of another, or where a run of 0.2.0 left off. */
export async function readStart(
  client: Client,
  here: RunIds & { taskQueue: string },
  [payload, second]: unknown[],
  { firstExecutionRunId, startedAt, by }: Start,
): Promise<RolloutState> {
  const { workflowId, taskQueue } = here;
  // A reset keeps this ID, and gives the run another.
  const runId = (await firstEventOf(client, here))?.originalExecutionRunId ?? here.runId;
  const original = runId === here.runId ? undefined : await describeIfKnown(client, { workflowId, runId });
  const isOld =
    (original && !(original.memo as RolloutMemo | undefined)?.format) || (isMapping(payload) && 'continued' in payload);
  if (isOld) return stateOfOldRun(client, original ?? here);
  if (isMapping(payload) && 'undo' in payload) return undoing(client, parse(undoSchema, payload), startedAt);

  const request = parseRollout(payload, second, taskQueue, { isNew: !original });
  const options = { ...request.options, by: request.options.by ?? by };
  const state = initialState({ ...request, options }, { tag: tagOf(firstExecutionRunId), startedAt, surroundings: {} });
  return request.rollBack ? rollingBack(state) : state;
}

/** It is all undo, so it neither queues nor has a dry run. */
function rollingBack(state: RolloutState): RolloutState {
  if (state.isDryRun || (state.ifBusy ?? 'fail') !== 'fail')
    refuse('takes neither dryRun nor ifBusy', ['spec', 'rollBack']);
  const targets = state.targets.map((target): Target => ({ ...target, state: 'ready', mayHaveChanged: true }));
  return {
    ...state,
    targets,
    isValidated: true,
    ending: undoWith(state.options),
  };
}

/** It takes the earlier Rollout's tag, and so knows that one's revisions as its own. */
async function undoing(
  client: Client,
  { undo: { name, runId }, options = {} }: UndoInput,
  startedAt: number,
): Promise<RolloutState> {
  const run = { workflowId: rolloutId(name), runId };
  if (!(await describeIfKnown(client, run))) refuse(`Temporal knows no run ${runId} of Rollout ${name}`);
  const [{ tag, ...request }, progress] = await Promise.all([
    requestOfRun(client, run),
    new RolloutHandle(client, { name, ...run, isAttached: true }).progress(),
  ]);
  const { by, note } = options;
  const state = initialState(
    { ...request, source: undefined, ifBusy: undefined, options: { ...request.options, by, note } },
    { tag, startedAt, surroundings: {} },
  );
  const asLeft = (target: Target, index: number): Target => {
    const { state = 'pending', revision, before, workflowId } = progress.targets[index] ?? {};
    const run = workflowId?.endsWith(':deploy')
      ? ({ id: 0, verb: 'deploy', since: startedAt, hasStarted: true } as const)
      : undefined;
    const mayHaveChanged = request.rollBack
      ? true
      : state === 'pending' || state === 'held'
        ? undefined
        : revision === undefined || revision !== before?.revision;
    return { ...target, input: undefined, storedInput: undefined, state, revision, before, run, mayHaveChanged };
  };
  return { ...state, targets: state.targets.map(asLeft), isValidated: true, ending: undoWith(options) };
}

function undoWith({ by, note, skipGates, adopt, unfix, alsoDelete }: DeployOptions): Ending {
  return {
    outcome: 'undone',
    undoes: true,
    by,
    comment: note,
    skipGates,
    adopt,
    unfix,
    deleteClaims: alsoDelete?.includes('claims'),
  };
}
