import { setTimeout as sleep } from 'node:timers/promises';
import type { Falsework } from '../../client/client.js';
import type { RunHandle } from '../../client/handle.js';
import { releaseLabel } from '../../protocol/workflows.js';
import { withRuns } from '../connect.js';
import { revisionIn, type Flags } from '../flags.js';
import { follow } from '../follow.js';
import { note, print } from '../view/terminal.js';

const CANCEL_WAIT_MS = 20_000;

export async function approve(name: string, step: string, flags: Flags): Promise<void> {
  const release = { name, namespace: flags.namespace };
  const revision = revisionIn(flags.revision);
  // An embedded run goes on only while a command follows it.
  const toFollow = async (client: Falsework): Promise<RunHandle<unknown>[]> =>
    flags.embedded ? (await client.running(release)).slice(0, 1) : [];
  await withRuns(flags, release, toFollow, async ([run], client) => {
    print((await client.approve(release, step, { revision, comment: flags.comment })).message);
    if (run) await follow(run, flags);
  });
}

export async function cancel(name: string, flags: Flags): Promise<void> {
  const release = { name, namespace: flags.namespace };
  const cancelAll = (client: Falsework): Promise<RunHandle<unknown>[]> => client.cancel(release);
  await withRuns(flags, release, cancelAll, async (runs) => {
    for (const run of runs) {
      const { workflowId, release } = run.info;
      const ending = run.result().then(
        () => 'had already finished',
        () => 'has stopped, and its helpers are deleted',
      );
      // An embedded worker ends with this command, so it must not leave before the cleanup is done.
      const outcome = await (flags.embedded ? ending : Promise.race([ending, sleep(CANCEL_WAIT_MS)]));
      if (outcome) print(`The run of ${releaseLabel(release)} (${workflowId}) ${outcome}.`);
      else
        note(
          `The run of ${releaseLabel(release)} (${workflowId}) is asked to stop. It will when a worker can clean up.`,
        );
    }
  });
}
