import { expect } from '@jest/globals';
import { clientOf, temporal } from './sandbox.js';

const delaying = {
  startWithDetails: (input, next) => next({ ...input, options: { ...input.options, startDelay: { seconds: 3600 } } }),
};

/** Starts a run that no worker sees until `wake()`, as if there were none meanwhile. */
export async function delayed(start) {
  const run = await start(clientOf({ temporal, interceptors: { workflow: [delaying] } }));
  const { workflowId } = run.info;
  const wake = async () => {
    expect((await temporal.workflow.getHandle(workflowId).fetchHistory()).events).toHaveLength(1);
    // No other kind of signal ends a delay.
    await temporal.workflow.signalWithStart('deploy', { workflowId, taskQueue: 'falsework', signal: 'wake' });
  };
  return { run, wake };
}
