import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { promisify } from 'node:util';
import { afterAll, expect, test } from '@jest/globals';
import { findTool } from '../../src/sandbox/tools/find.js';

const TIMEOUT_MS = 600_000;
const scratch = mkdtempSync(join(tmpdir(), 'falsework-package-'));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** As in a user's shell: nothing of npm's own run, and nothing of the shared sandbox. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_(package|lifecycle)|TEMPORAL_|KUBECONFIG)/.test(name)),
);
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

function copyOfCheckout(name, ...without) {
  const filter = (path) => !['.git', 'node_modules', ...without].includes(relative('.', path));
  cpSync('.', join(scratch, name), { recursive: true, filter });
  return join(scratch, name);
}

async function tarball() {
  const folder = copyOfCheckout('packed');
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  await run(folder, 'npm', 'pack', '--ignore-scripts');
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.tgz')),
  );
}

async function gitUrl() {
  const folder = copyOfCheckout('repository', 'dist');
  await run(folder, 'git', 'init');
  await run(folder, 'git', 'add', '--all');
  await run(folder, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--message', 'All');
  return `git+file://${folder}`;
}

/** How `falsework ui` answers for its page, its script and its styles. */
async function pageOf(cwd, node) {
  const ui = spawn(node, ['node_modules/.bin/falsework', 'ui', '--no-open'], { cwd, env });
  const [url] = await once(createInterface(ui.stdout), 'line');
  const statusOf = async (path) => (await fetch(new URL(path, url))).status;
  return Promise.all(['/', '/main.js', '/main.css'].map(statusOf)).finally(() => ui.kill());
}

const PROGRAM = `
import { createClient, readinessOf, type Plan } from 'falsework';
import { defineBlueprint } from 'falsework/blueprint';
import { deploy } from 'falsework/workflow';
import { startWorker } from 'falsework/worker';

const plan: Plan = { apiVersion: 'falsework.dev/v1', kind: 'Plan', metadata: { name: 'a' }, spec: { steps: [{ name: 'gate', approval: true }] } };
const { steps } = await createClient().render(plan);
const { state } = readinessOf({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'a' } });
console.log(steps.length, state, typeof defineBlueprint, typeof deploy, typeof startWorker);
`;

test.concurrent.each([
  ['a tarball', tarball, 0],
  ['a git URL', gitUrl, 1],
])(
  'installed from %s, the typed client works on this Node and on the current LTS, and the demo runs',
  async (source, make, demoOn) => {
    const project = join(scratch, source.replaceAll(' ', '-'));
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
    writeFileSync(join(project, 'program.ts'), PROGRAM);
    await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', await make());
    await run(
      project,
      resolve('node_modules/.bin/tsc'),
      '--strict',
      '--skipLibCheck',
      '--module',
      'nodenext',
      '--types',
      'node',
      'program.ts',
    );

    const nodes = [process.execPath, await findTool('node')];
    for (const node of nodes)
      expect(await run(project, node, 'program.js')).toBe('1 waiting function function function\n');
    expect(await pageOf(project, nodes[demoOn])).toEqual([200, 200, 200]);
    expect(await run(project, nodes[demoOn], 'node_modules/.bin/falsework', 'demo')).toContain(
      'curve-sync-config is gone',
    );
  },
  TIMEOUT_MS,
);
