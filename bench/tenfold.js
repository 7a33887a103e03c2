import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { chart, CLI, write } from './contenders.js';
import { row } from './scale.js';
import { chain, configMap, planOf, times } from './shapes.js';

/** The smaller size, and what to deploy for a size. */
const SHAPES = {
  steps: [100, (size, namespace) => planOf(chain(size, configMap), namespace)],
  outputs: [
    50,
    (size, namespace) =>
      planOf(
        chain(size, configMap).map(({ name, objects: [object] }, at) => ({
          name,
          objects: [{ ...object, data: { before: at > 0 ? `\${steps.link-${at - 1}.uid}` : 'none' } }],
          outputs: { uid: { from: { apiVersion: 'v1', kind: 'ConfigMap', name }, value: 'self.metadata.uid' } },
        })),
        namespace,
      ),
  ],
  charts: [
    5,
    (size, namespace, folder) =>
      planOf(
        times(size, (at) => ({
          name: `c${at}`,
          chart: { name: chart(join(folder, `c${at}`), [configMap(`c${at}`)]) },
        })),
        namespace,
      ),
  ],
  targets: [
    20,
    (size, namespace) => ({
      apiVersion: 'falsework.dev/v1',
      kind: 'Rollout',
      metadata: { name: namespace },
      spec: {
        source: planOf(chain(1, configMap)),
        targets: times(size, (at) => ({ name: `t${at}`, namespace: `${namespace}-${at}`, labels: { all: 'all' } })),
        waves: [{ name: 'all', selector: { all: 'all' } }],
      },
    }),
  ],
};

export const TENFOLD = {
  /** Each size gets a new worker, whose peak memory is then its own. */
  async tenfold(rig) {
    const measure = async (size, make) => {
      await rig.restartWorker();
      const folder = mkdtempSync(join(rig.home, 'run-'));
      const file = write(join(folder, 'input.yaml'), make(size, await rig.namespace(), folder));
      return { seconds: await rig.time([[process.execPath, CLI, 'deploy', file]]), megabytes: rig.memory('VmHWM') };
    };
    const rows = [];
    for (const [what, [size, make]] of Object.entries(SHAPES)) {
      const [few, many] = [await measure(size, make), await measure(size * 10, make)];
      const [time, memory] = [many.seconds / few.seconds, many.megabytes / few.megabytes];
      const result = `${time.toFixed(1)} × the time (${many.seconds.toFixed(1)} s), ${memory.toFixed(1)} × the memory`;
      rows.push(row(`${size * 10} ${what}, against ${size}`, result, '12 ×', time <= 12 && memory <= 12));
    }
    return rows;
  },
};
