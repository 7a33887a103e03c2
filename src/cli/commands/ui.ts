import { spawn } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { inScratch } from '../../programs.js';
import { messageOf, refuse } from '../../protocol/problems.js';
import { serveUi } from '../../ui/server/index.js';
import { Sources } from '../../ui/server/sources.js';
import { clientFor, fleetFileOf } from '../connect.js';
import type { Flags } from '../flags.js';
import { interruption, note, print } from '../view/terminal.js';

export async function ui(flags: Flags): Promise<void> {
  const { context, namespace, taskQueue, port, open } = flags;
  const fleetFile = namespace === undefined ? fleetFileOf(flags) : undefined;
  const sources = new Sources(await clientFor(flags), { fleetFile, context, namespace, taskQueue });
  await sources.fleet();
  const running = await serveUi(sources, port).catch((error: unknown) =>
    refuse(`cannot listen on port ${port}: ${messageOf(error)}`),
  );
  const stopping = interruption();
  note('The page is at this address, for you alone. Ctrl-C stops it.');
  print(running.url);
  await (open ? inScratch('ui', (folder) => openInBrowser(running.url, folder).then(() => stopping)) : stopping);
  running.close();
}

/** Through a file that only this user can read, since every user can see a program's arguments. */
async function openInBrowser(url: string, folder: string): Promise<void> {
  const file = join(folder, 'falsework.html');
  await writeFile(file, `<meta http-equiv="refresh" content="0; url=${url}">`);
  spawn(process.platform === 'darwin' ? 'open' : 'xdg-open', [file], { stdio: 'ignore', detached: true })
    .on('error', () => note('No browser could be opened.'))
    .unref();
}
