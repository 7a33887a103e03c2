import { join } from 'node:path';
import { runInLab } from '../test/nodes/lab/launch.js';
import { unmetRequirement } from '../test/nodes/lab/requirements.js';
import { row, secondsOf, withClient } from './scale.js';
import { deployment, planOf } from './shapes.js';

const MANY = Number(process.env.BENCH_MEMBERS ?? 1000);

function setOf(tag) {
  const { spec, ...rest } = deployment('db');
  spec.template.spec.containers[0].image = `db:${tag}`;
  return { ...rest, kind: 'StatefulSet', spec: { ...spec, replicas: MANY, podManagementPolicy: 'Parallel' } };
}

export const MEMBERS = {
  /** The lab prints its own table. */
  async members() {
    const unmet = unmetRequirement();
    if (unmet) throw new Error(`Real nodes cannot run here: ${unmet}.`);
    const code = await runInLab(join(import.meta.dirname, 'members-lab.js'), [], ['helm']);
    return [
      row('etcd and Valkey on real nodes', 'see above', 'no write lost, one leader change, fewest failed', code === 0),
    ];
  },

  /** With no gate, and beside Kubernetes' own rolling update of the same pods. */
  roll: (rig) =>
    withClient(rig, async (client, describe) => {
      const [namespace, { kube }] = [await rig.namespace(), rig.sandbox.cluster];
      const start = (tag, members) =>
        client.startDeploy(planOf([{ name: 'db', objects: [setOf(tag)], members, timeout: '1h' }], namespace));
      await (await start(1)).result();
      const own = await secondsOf(async () => (await start(2)).result());
      const run = await start(3, {});
      const ours = await secondsOf(() => run.result());
      const { historyLength } = await describe(run);
      await kube.delete({ apiVersion: 'v1', kind: 'Namespace', name: namespace });
      const extra = (ours - own) / MANY;
      return [
        row(
          `${MANY} members: time added to each`,
          `${extra.toFixed(2)} s (${ours.toFixed(0)} s, ${own.toFixed(0)} s)`,
          '0.5 s',
          extra < 0.5,
        ),
        row('Events of that roll', historyLength, '51,200', historyLength < 51_200),
      ];
    }),
};
