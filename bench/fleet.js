import { execFileSync } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createClient } from '../dist/index.js';
import { startClusters } from '../dist/sandbox/index.js';
import { startWorker } from '../dist/worker.js';
import { CLI } from './contenders.js';
import { secondsToOverview } from './page.js';
import { median } from './rig.js';
import { row, secondsOf, withClient } from './scale.js';
import { configMap, deployment, times } from './shapes.js';

const RELEASES = 300;
const TARGETS = Number(process.env.BENCH_TARGETS ?? 1000);

const planOf = (name, objects) => ({
  apiVersion: 'falsework.dev/v1',
  kind: 'Plan',
  metadata: { name },
  spec: { steps: [{ name: 'all', objects }] },
});

/** Returns the path of the Fleet file. */
function repositoryWith(rig, name, spec, files) {
  const cwd = mkdtempSync(join(rig.home, 'fleet-'));
  const all = { ...files, 'fleet.yaml': { apiVersion: 'falsework.dev/v1', kind: 'Fleet', metadata: { name }, spec } };
  for (const [path, content] of Object.entries(all)) writeFileSync(join(cwd, path), JSON.stringify(content));
  for (const command of ['init -q', 'add .', '-c user.name=bench -c user.email=bench@example.invalid commit -qm bench'])
    execFileSync('git', command.split(' '), { cwd, env: rig.env, stdio: 'ignore' });
  return join(cwd, 'fleet.yaml');
}

const ends = async ({ rollouts }) => Promise.all(rollouts.map(({ run }) => run.result()));

export const FLEETS = {
  /** Every release runs in each of three clusters. The time is the whole command's. */
  async status(rig) {
    const sandbox = await startClusters(3, { nodes: ['node1'], ui: false });
    const { address } = sandbox.temporal;
    const workers = await Promise.all(
      [...sandbox.clusters].map(([taskQueue, { kubeconfig }]) => startWorker({ address, taskQueue, kubeconfig })),
    );
    const client = createClient({ address, kubeconfig: sandbox.env.KUBECONFIG });
    try {
      const [clusters, names] = [[...sandbox.clusters.keys()], times(RELEASES, (at) => `r${at}`)];
      const file = repositoryWith(
        rig,
        'status',
        {
          targets: clusters.map((name) => ({ name, context: name, taskQueue: name, namespace: 'default' })),
          environments: clusters.map((name, at) => ({ name, from: clusters[at - 1], targets: [name] })),
          releases: names.map((name) => ({ name, source: `${name}.json` })),
        },
        Object.fromEntries(names.map((name) => [`${name}.json`, planOf(name, [configMap(name), deployment(name, 0)])])),
      );
      const fleet = await client.fleet(file);
      for (const env of clusters) await ends(await fleet.startDeploy('all', { env }));
      const all = [];
      for (let round = 0; round < 5; round++)
        all.push(await rig.time([[process.execPath, CLI, 'status', '--fleet', file]], sandbox.env));
      const opened = [];
      for (let round = 0; round < 3; round++)
        opened.push(await secondsToOverview(file, { ...rig.env, ...sandbox.env }, names.at(-1)));
      const ready = (await fleet.status({ health: ['ready'] })).releases.length;
      return [
        row(
          `Status of ${RELEASES} releases in each of 3 clusters (${ready} ready)`,
          `${median(all).toFixed(2)} s`,
          '3 s',
          median(all) <= 3,
        ),
        row('The same in a new falsework ui', `${median(opened).toFixed(2)} s`, '3 s', median(opened) <= 3),
      ];
    } finally {
      await Promise.all([client.close(), ...workers.map((worker) => worker.stop())]);
      await sandbox.stop();
    }
  },

  /** A first install in each target, from the command's start to the Rollout's end. */
  promotion: (rig) =>
    withClient(rig, async (client, _describe, workflows) => {
      const measure = async (size) => {
        const name = `promotion-${size}`;
        const targets = times(size + 1, (at) => ({
          name: `t${at}`,
          namespace: `${name}-${at}`,
          labels: { tier: at ? 'prod' : 'dev' },
        }));
        const environments = [
          { name: 'dev', selector: { tier: 'dev' } },
          { name: 'prod', from: 'dev', selector: { tier: 'prod' } },
        ];
        const spec = { targets, environments, releases: [{ name: 'web', source: 'plan.json' }] };
        const fleet = await client.fleet(
          repositoryWith(rig, name, spec, { 'plan.json': planOf('web', [configMap('web')]) }),
        );
        await ends(await fleet.startDeploy('all', { env: 'dev' }));
        const seconds = await secondsOf(async () => ends(await fleet.startPromotion('all', { env: 'prod' })));
        const runs = [];
        for await (const run of workflows.workflow.list({ query: `WorkflowId = "rollout.${name}.prod.web"` }))
          runs.push(await workflows.workflow.getHandle(run.workflowId, run.runId).describe());
        const most = (field) => Math.max(...runs.map((run) => run[field]));
        return { ms: (seconds * 1000) / size, events: most('historyLength'), megabytes: most('historySize') / 2 ** 20 };
      };
      const [few, many] = [await measure(100), await measure(TARGETS)];
      const ratio = many.ms / few.ms;
      return [
        row(
          `Promotion: cost per target at ${TARGETS}, over that at 100`,
          `${ratio.toFixed(2)} (${many.ms.toFixed(0)} ms, ${few.ms.toFixed(0)} ms)`,
          '1.2',
          ratio <= 1.2,
        ),
        row(
          'Its largest history',
          `${many.events} events, ${many.megabytes.toFixed(1)} MB`,
          '51,200 events, 50 MB',
          many.events < 51_200 && many.megabytes < 50,
        ),
      ];
    }),
};
