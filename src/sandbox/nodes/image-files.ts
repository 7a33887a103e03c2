import { readFile, realpath } from 'node:fs/promises';
import { join, posix, sep } from 'node:path';
import type { Behaviour } from './behaviour.js';

export interface CommandResult {
  stdout?: Buffer;
  stderr?: string;
  exitCode: number;
}

/** A simulated container has one real command, `cat [--] PATH`. Any other succeeds, unless it was told otherwise. */
export async function runCommand(
  command: string[],
  { files = {}, commands = [] }: Pick<Behaviour, 'files' | 'commands'>,
  imageRoot?: string,
): Promise<CommandResult> {
  const [program, ...args] = command;
  const [path, ...rest] = args[0] === '--' ? args.slice(1) : args;
  const told = commands.find(({ match }) => match.test(command.join(' ')));
  if (told) return { stdout: Buffer.from(told.output ?? ''), exitCode: told.exitCode };
  if (program !== 'cat') return { exitCode: 0 };
  if (path === undefined || rest.length > 0) return { stderr: 'a simulated cat takes one path\n', exitCode: 1 };
  const absolute = posix.resolve('/', path);
  const given = files[absolute];
  try {
    if (given === null) throw new Error('the file is hidden');
    return { stdout: given === undefined ? await readInside(imageRoot, absolute) : Buffer.from(given), exitCode: 0 };
  } catch (error) {
    const isDirectory = (error as NodeJS.ErrnoException).code === 'EISDIR';
    return { stderr: `cat: ${path}: ${isDirectory ? 'Is a directory' : 'No such file or directory'}\n`, exitCode: 1 };
  }
}

async function readInside(root: string | undefined, path: string): Promise<Buffer> {
  if (!root) throw new Error('there is no image');
  const [base, file] = await Promise.all([realpath(root), realpath(join(root, path))]);
  if (!join(file, sep).startsWith(join(base, sep))) throw new Error('a link leads out of the image');
  return readFile(file);
}
