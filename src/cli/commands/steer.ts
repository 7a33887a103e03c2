import { setTimeout as sleep } from 'node:timers/promises';
import { releaseLabel } from '../../protocol/workflows.js';
import { withTemporal } from '../connect.js';
import type { Flags } from '../flags.js';
import { follow } from '../follow.js';
import { note, print } from '../view/terminal.js';

const CANCEL_WAIT_MS = 20_000;

export async function approve(name: string, step: string, flags: Flags): Promise<void> {
  const release = { name, namespace: flags.namespace };
  await withTemporal(flags, release, async (client) => {
    const [run] = flags.embedded ? await client.running(release) : [];
    await client.approve(release, step);
    print(`Approved ${step}.`);
    // An embedded run goes on only while its server does.
    if (run) await follow(run, flags);
  });
}

export async function cancel(name: string, flags: Flags): Promise<void> {
  const release = { name, namespace: flags.namespace };
  await withTemporal(flags, release, async (client) => {
    for (const run of await client.cancel(release)) {
      const { workflowId, release } = run.info;
      const ending = run.result().then(
        () => 'had already finished',
        () => 'has stopped, and its helpers are deleted',
      );
      const outcome = await Promise.race([ending, sleep(CANCEL_WAIT_MS)]);
      if (outcome) print(`The run of ${releaseLabel(release)} (${workflowId}) ${outcome}.`);
      else
        note(
          `The run of ${releaseLabel(release)} (${workflowId}) is asked to stop. It will when a worker can clean up.`,
        );
    }
  });
}
