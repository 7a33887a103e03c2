import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll } from '@jest/globals';
import { writeFiles } from './git.js';
import { env as sandboxEnv, unique } from './sandbox.js';
import { eventually } from './waiting.js';

const children = new Set();
const scratch = mkdtempSync(join(tmpdir(), 'falsework-test-'));

afterAll(() => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(scratch, { recursive: true, force: true });
});

/** Starts a program with the shared sandbox in its environment. It is killed when the test file ends. */
export function launch(program, args, { input = '', env = {}, cwd = undefined } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...sandboxEnv, ...env } });
  children.add(child);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  child.stdin.on('error', () => undefined).end(input);
  const ended = once(child, 'close').then(([code]) => {
    children.delete(child);
    return { code, ...output };
  });
  return {
    child,
    output,
    ended,
    kill: (signal = 'SIGKILL') => (child.kill(signal), ended),
    says: (text) =>
      eventually(() => {
        if (!(output.stdout + output.stderr).includes(text))
          throw new Error(`"${text}" is not in:\n${output.stdout}${output.stderr}`);
      }),
  };
}

export const launchCli = (args, options?) => launch(process.execPath, [resolve('dist/cli/main.js'), ...args], options);

/** Runs the built CLI to its end, and gives `{ code, stdout, stderr }`. */
export const cli = (args, options?) => launchCli(args, options).ended;

/** A worker process of the test's own, on a task queue of its own unless one is given. */
export async function launchWorker({ taskQueue = unique('queue'), args = [], env = {} } = {}) {
  const worker = launchCli(['worker', '--task-queue', taskQueue, ...args], { env });
  await worker.says('Worker ready');
  return { ...worker, taskQueue };
}

/** Writes files into a new folder, and returns its path. What is not a string is written as JSON. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(scratch, 'files-'));
  writeFiles(folder, files);

  return folder;
}

export const fileWith = (content, name = 'plan.yaml') => join(folderWith({ [name]: content }), name);
