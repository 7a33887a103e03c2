import type { LogLine } from '../../inspect/logs.js';
import { clientFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { logLine } from '../view/logs.js';
import { note, print } from '../view/terminal.js';

export async function logs(name: string, step: string | undefined, flags: Flags): Promise<void> {
  let isSilent = true;
  const onLine = (line: LogLine): void => {
    isSilent = false;
    print(logLine(line));
  };
  await (await clientFor(flags)).logs({ name, namespace: flags.namespace }, { step, onLine });
  if (isSilent)
    note(
      step
        ? `No pod of step ${step} has a log.`
        : "None of the release's Jobs has a log. Name a step to see its other pods.",
    );
}
