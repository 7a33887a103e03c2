import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { createClient } from '../dist/index.js';
import { CLI } from './contenders.js';
import { median } from './rig.js';
import { abreast, chain, configMap, configMaps, deployment, planOf, times } from './shapes.js';

export const row = (measure, result, target, met) => ({ measure, result, target, met });
const HOLD = 'sandbox.falsework.dev/pods';
const WAVES = 10;
/** Long enough for janitors to end and idle watches to close. */
const SETTLE_MS = 10_000;

export async function withClient(rig, task) {
  const { temporal, cluster } = rig.sandbox;
  // One page of a large Rollout's history is over gRPC's default of 4 MB.
  const channelArgs = { 'grpc.max_receive_message_length': 64 * 2 ** 20 };
  const connection = await Connection.connect({ address: temporal.address, channelArgs });
  const workflows = new Client({ connection });
  const client = createClient({ kubeconfig: cluster.kubeconfig, temporal: workflows });
  try {
    return await task(
      client,
      ({ info }) => workflows.workflow.getHandle(info.workflowId, info.runId).describe(),
      workflows,
    );
  } finally {
    await client.close();
    await connection.close();
  }
}

function hold(rig, name, isHeld) {
  const metadata = { annotations: { [HOLD]: JSON.stringify([{ match: '^held', hold: isHeld }]) } };
  return rig.sandbox.cluster.kube.patch({ apiVersion: 'v1', kind: 'Namespace', name }, 'merge', { metadata });
}

export async function secondsOf(task) {
  const started = performance.now();
  await task();
  return (performance.now() - started) / 1000;
}

export const SCALES = {
  async help(rig) {
    const time = async (...args) => {
      const all = [];
      for (let round = 0; round < 9; round++) all.push(await rig.time([[process.execPath, ...args]]));
      return median(all) * 1000;
    };
    const extra = (await time(CLI, '--help')) - (await time('-e', ''));
    return [row('--help, over bare node', `${Math.round(extra)} ms`, '150 ms', extra <= 150)];
  },

  async objects(rig) {
    await rig.restartWorker();
    const time = async (count) => (await rig.prepare('falsework', configMaps(count)))();
    const small = median([await time(1000), await time(1000), await time(1000)]);
    const large = await time(10_000);
    const peak = rig.memory('VmHWM');
    return [
      row(
        '10,000 objects, against 1,000',
        `${large.toFixed(1)} s, ${(large / small).toFixed(1)} ×`,
        '12 ×',
        large <= 12 * small,
      ),
      row("The worker's peak memory for them", `${peak} MB`, '600 MB', peak < 600),
    ];
  },

  steps: (rig) =>
    withClient(rig, async (client, describe, workflows) => {
      const measure = async (shape, steps) => {
        const run = await client.startDeploy(planOf(steps, await rig.namespace()));
        const seconds = await secondsOf(() => run.result());
        const { historyLength, historySize } = await describe(run);
        const { events } = await workflows.workflow.getHandle(run.info.workflowId).fetchHistory();
        const timeouts = events.filter((event) => event.workflowTaskTimedOutEventAttributes).length;
        const result = `${seconds.toFixed(1)} s, ${historyLength} events, ${(historySize / 2 ** 20).toFixed(1)} MB, ${timeouts} task timeouts`;
        return row(
          shape,
          result,
          '51,200 events, 50 MB, none',
          historyLength < 51_200 && historySize < 50 * 2 ** 20 && timeouts === 0,
        );
      };

      return [
        await measure('1,000 steps in a chain, of ConfigMaps', chain(1000, configMap)),
        await measure('1,000 steps side by side, of Deployments', abreast(1000)),
      ];
    }),

  waiting: (rig) =>
    withClient(rig, async (client, describe) => {
      const namespace = await rig.namespace();
      await hold(rig, namespace, true);
      const run = await client.startDeploy(
        planOf([{ name: 'held', timeout: '24h', objects: [deployment('held')] }], namespace),
      );
      const lengthAfter = async (ms) => (await sleep(ms), await describe(run)).historyLength;
      const [start, slowed, later] = [await lengthAfter(5000), await lengthAfter(65_000), await lengthAfter(60_000)];
      await hold(rig, namespace, false);
      await run.result();
      // A wait that has lasted a minute starts its activity again, once, with fewer heartbeats.
      const result = `${later - slowed}, after ${slowed - start} at the end of the first`;
      return [row('Events added by each further minute of waiting', result, '0', later === slowed)];
    }),

  fleet: (rig) =>
    withClient(rig, async (client) => {
      await rig.restartWorker();
      let namespace;
      const release = (name) =>
        planOf(
          [
            { name: 'helper', temporary: true, objects: [configMap(name)] },
            { name: 'app', needs: ['helper'], objects: [deployment(name)] },
          ],
          namespace,
          name,
        );
      const wave = async (stem) => {
        namespace = await rig.namespace();
        await hold(rig, namespace, true);
        const runs = await Promise.all(times(200, (index) => client.startDeploy(release(`held-${stem}-${index}`))));
        const count = async () =>
          (
            await rig.sandbox.cluster.kube.list({
              apiVersion: 'apps/v1',
              kind: 'Deployment',
              namespace,
              metadataOnly: true,
            })
          ).filter(({ metadata }) => metadata.name.startsWith(`held-${stem}`)).length;
        while ((await count()) < 200) await sleep(500);
        await sleep(3000);
        const watches = await rig.openWatches();
        const bystander = await secondsOf(() => client.deploy(release(`free-${stem}`)));
        await hold(rig, namespace, false);
        const finished = (await Promise.allSettled(runs.map((run) => run.result()))).filter(
          ({ status }) => status === 'fulfilled',
        ).length;
        await sleep(SETTLE_MS);
        return { watches, bystander, finished, idleWatches: await rig.openWatches(), memory: rig.memory('VmRSS') };
      };
      const waves = [];
      for (let index = 0; index < WAVES; index++) waves.push(await wave(`w${index}`));
      const most = (field) => Math.max(...waves.map((each) => each[field]));
      const finished = waves.reduce((sum, each) => sum + each.finished, 0);
      const growth = waves.at(-1).memory / waves[2].memory - 1;
      return [
        row(`${WAVES} waves of 200 releases at once`, `${finished} finished`, 'all', finished === WAVES * 200),
        row('Another deploy, while 200 wait', `${most('bystander').toFixed(1)} s`, '10 s', most('bystander') < 10),
        row(
          'Watches while 200 wait, and afterwards',
          `${most('watches')}, then ${most('idleWatches')}`,
          'shared, then 0',
          most('watches') < 10 && most('idleWatches') === 0,
        ),
        row(
          'Memory after each wave, and the last over the third',
          `${waves.map(({ memory }) => memory).join(', ')} MB; ${(growth * 100).toFixed(0)}%`,
          '15%',
          growth <= 0.15,
        ),
      ];
    }),
};
