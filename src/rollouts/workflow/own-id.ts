import {
  ApplicationFailure,
  ChildWorkflowFailure,
  defineSignal,
  defineUpdate,
  ParentClosePolicy,
  setCurrentDetails,
  setHandler,
  startChild,
} from '@temporalio/workflow';
import { ROLLOUT_COMMANDS, rolloutId, type RolloutProgress } from '../protocol.js';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../../protocol/workflows.js';
import { USAGE } from './commands.js';

/**
 * For a Rollout that was started under another ID, as from Temporal's UI. It runs as a child under its name's own ID,
 * where Temporal admits one at a time and the CLI finds it. Signals and updates are passed on.
 */
export async function runUnderOwnId(name: string, input: unknown): Promise<RolloutProgress> {
  const workflowId = rolloutId(name);
  const child = await startChild('rollout', {
    args: [input],
    workflowId,
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    staticSummary: `rollout ${name}`,
  }).catch((error: unknown) => {
    if ((error as Error).name !== 'WorkflowExecutionAlreadyStartedError') throw error;
    const message = `Rollout ${name} is running already, as workflow ${workflowId}. Wait for it, or cancel it.`;
    throw ApplicationFailure.create({ type: 'RolloutBusy', message, nonRetryable: true });
  });
  setCurrentDetails(
    `This Rollout runs as the child workflow \`${workflowId}\`, whose page shows its waves and targets.`,
  );
  for (const command of ROLLOUT_COMMANDS) {
    const passOn = (given: unknown): Promise<void> => child.signal<[unknown]>(command, given);
    const reply = async (given: unknown): Promise<string> => {
      await passOn(given);
      return `Passed on as a signal to workflow ${workflowId}, whose page shows whether it took effect.`;
    };
    const description = USAGE[command];
    setHandler(defineUpdate<string, [unknown]>(command), reply, { description });
    // The child may have just ended, which must not hide its result.
    setHandler(defineSignal<[unknown]>(command), (given) => passOn(given).catch(() => undefined), { description });
  }
  return child.result().catch((error: unknown) => {
    throw error instanceof ChildWorkflowFailure ? (error.cause ?? error) : error;
  }) as Promise<RolloutProgress>;
}
