import { workflowInfo } from '@temporalio/workflow';
import { describeEnd, describeWave } from '../../protocol/rollouts.js';
import { startNotification } from '../notify.js';
import { progressOf } from './progress.js';
import type { RolloutState, Wave } from './state.js';

/** Asks once for each wave, however often the workflow continues as new. */
export async function notifyOfApproval(state: RolloutState, wave: Wave): Promise<void> {
  const waiting = progressOf(state).waves.find(({ name, state }) => name === wave.name && state === 'approval');
  if (!waiting || wave.hasAsked) return;
  wave.hasAsked = true;
  await say(state, [`Rollout ${state.name}: wave ${wave.name} waits for approval.`, describeWave(waiting, state.name)]);
}

export function notifyOfEnd(state: RolloutState): Promise<void> {
  return say(state, describeEnd(progressOf(state)));
}

async function say({ name, notifies, isDryRun }: RolloutState, [headline = '', ...details]: string[]): Promise<void> {
  const { workflowId, runId } = workflowInfo();
  if (notifies && !isDryRun)
    await startNotification({ release: { name }, run: { workflowId, runId }, headline, details });
}
