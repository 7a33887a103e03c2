import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp } from 'node:fs/promises';
import { delimiter, dirname } from 'node:path';
import { packaged } from '../../packaged.js';
import { inScratch, run } from '../../programs.js';
import { Daemon } from '../../sandbox/daemon.js';
import { ANNOTATIONS, type PodRule } from '../../sandbox/nodes/behaviour.js';
import { startClusters, type MultiClusterSandbox } from '../../sandbox/sandbox.js';
import { findTool } from '../../sandbox/tools/find.js';
import { note, print } from '../view/terminal.js';
import { spawnWorker } from './demo.js';

const CRASHING: PodRule = { match: '^cart-', image: ':v3$', fail: 'crash' };

/** Each command is run as a user would, and must end with this status. */
type Falsework = (line: string, status?: number) => Promise<void>;

export async function demoFleet(): Promise<void> {
  note('Starting Temporal and three real Kubernetes control planes. Their nodes are simulated: no container runs.');
  const programs = await Promise.all((['helm', 'kubectl'] as const).map((name) => findTool(name, { log: note })));
  const sandbox = await startClusters(3, { nodes: ['node1'], log: note });
  const env = {
    ...sandbox.env,
    HOME: process.env.HOME,
    PATH: [...programs.map((each) => dirname(each)), process.env.PATH].join(delimiter),
  };
  const workers: Daemon[] = [];
  try {
    await Promise.all(
      [...sandbox.clusters].map(async ([name, { kubeconfig }]) =>
        workers.push(await spawnWorker({ ...env, KUBECONFIG: kubeconfig }, ['--task-queue', name])),
      ),
    );
    await inScratch('demo', async (cwd) => {
      await cp(packaged('examples/fleet'), cwd, { recursive: true });
      const settings = ['user.name=demo', 'user.email=demo@example.invalid', 'commit.gpgSign=false'].flatMap((each) => [
        '-c',
        each,
      ]);
      for (const command of ['init', 'add .', 'commit --no-verify -m demo'])
        await run('git', ['-C', cwd, ...settings, ...command.split(' ')]);
      await perform(sandbox, async (line, expected = 0) => {
        note(`\n$ falsework ${line}`, 'bold');
        const child = spawn(process.execPath, [packaged('dist/cli/main.js'), ...line.split(' ')], {
          cwd,
          env,
          stdio: 'inherit',
        });
        const [status] = (await once(child, 'exit')) as [number];
        if (status !== expected) throw new Error(`That was to end with status ${expected}, and not ${status}.`);
      });
    });
  } finally {
    await Promise.all(workers.map((worker) => worker.stop()));
    await sandbox.stop();
  }
}

async function perform({ clusters }: MultiClusterSandbox, falsework: Falsework): Promise<void> {
  note('\nA repository has the three services of examples/fleet. Its commit goes to dev, staging and production.');
  await falsework('deploy --all --env dev');
  await falsework('promote --all --env staging');
  await falsework('promote --all --env production --detach');
  for (const release of ['cart', 'search', 'gateway']) await falsework(`approve ${release} eu --env production`);
  await falsework('promote --all --env production');

  note('\nThen v2 of the cart is on its way while production is frozen, so its Rollout waits.');
  await falsework('deploy cart --env dev --set tag=v2');
  await falsework('promote cart --env staging');
  await falsework('freeze --env production --reason incident');
  await falsework('promote cart --env production --detach');
  await falsework('approve cart eu --env production');
  await falsework('status');
  await falsework('unfreeze --env production');
  await falsework('promote cart --env production');

  note('\nv3 crashes in staging, and is undone. v2 is rolled back by hand, and is not promoted again by accident.');
  const metadata = { name: 'staging', annotations: { [ANNOTATIONS.pods]: JSON.stringify([CRASHING]) } };
  await clusters
    .get('cluster-1')
    ?.kube.apply({ apiVersion: 'v1', kind: 'Namespace', metadata }, { fieldManager: 'demo' });
  await falsework('deploy cart --env dev --set tag=v3');
  await falsework('promote cart --env staging', 1);
  await falsework('rollback cart --env production');
  await falsework('promote cart --env production', 2);
  await falsework('status');
  print('\nProduction is back on v1, and v2 is held.', 'green');
}
