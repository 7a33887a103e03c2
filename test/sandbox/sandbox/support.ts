import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll } from '@jest/globals';
import { buildSync } from 'esbuild';

/** Repeats a check until it passes, and fails with its last complaint. */
export async function eventually(check, patienceMs = 60_000) {
  for (const deadline = Date.now() + patienceMs; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Returns a maker of directories that go when the file's tests end. */
export function temporaryDirectories() {
  const root = mkdtempSync(join(tmpdir(), 'falsework-test-'));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  return () => mkdtempSync(join(root, 'd'));
}

/** Runs code that imports from `src/sandbox` in a process of its own, which a test can kill. */
export function inOwnProcess(code, env) {
  const resolveDir = new URL('../../../src/sandbox', import.meta.url).pathname;
  const bundle = { bundle: true, write: false, format: 'esm', platform: 'node', packages: 'external' };
  const { outputFiles } = buildSync({ stdin: { contents: code, resolveDir }, ...bundle });
  const child = spawn(process.execPath, ['--input-type=module'], { env, cwd: resolveDir, stdio: 'pipe' });
  child.stderr.pipe(process.stderr);
  child.stdin.end(outputFiles[0].text);
  return child;
}
