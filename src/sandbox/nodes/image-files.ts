import { readFile, realpath } from 'node:fs/promises';
import { join, posix, sep } from 'node:path';

export interface CommandResult {
  stdout?: Buffer;
  stderr?: string;
  exitCode: number;
}

/** Runs the only command that a simulated container has: `cat [--] PATH`. */
export async function runCommand(
  command: string[],
  files: Record<string, string | null> = {},
  imageRoot?: string,
): Promise<CommandResult> {
  const [program, ...args] = command;
  const [path, ...rest] = args[0] === '--' ? args.slice(1) : args;
  if (program !== 'cat' || path === undefined || rest.length > 0) {
    return { stderr: 'a simulated container runs only: cat [--] PATH\n', exitCode: 127 };
  }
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
