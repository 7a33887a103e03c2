import { mkdtempSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { findTool } from '../dist/sandbox/index.js';
import { CLI, UNTHROTTLED, write } from './contenders.js';
import { median } from './rig.js';
import { row } from './scale.js';
import { planOf } from './shapes.js';

const ROUNDS = 3;
const STAGES = ['install', 'upgrade', 'unchanged'];

export const CHARTS = {
  /** BENCH_CHART is a chart's folder. BENCH_VALUES are two files of values, with a comma between: to install, and to upgrade to. */
  async chart(rig) {
    const { BENCH_CHART, BENCH_VALUES } = process.env;
    if (!BENCH_CHART || !BENCH_VALUES) throw new Error('This needs BENCH_CHART and BENCH_VALUES.');
    const [name, [first, second]] = [resolve(BENCH_CHART), BENCH_VALUES.split(',').map((path) => resolve(path))];
    const helm = await findTool('helm');
    const tools = {
      helm: {
        deploy: (namespace, values) => [
          helm,
          'upgrade',
          '--install',
          '--wait',
          namespace,
          name,
          `-n${namespace}`,
          `-f${values}`,
        ],
        remove: (namespace) => [helm, 'uninstall', '--wait', namespace, '-n', namespace],
      },
      falsework: {
        deploy(namespace, values) {
          const plan = planOf([{ name: namespace, chart: { name, valuesFiles: [values] } }], namespace);
          return [process.execPath, CLI, 'deploy', write(join(mkdtempSync(join(rig.home, 'run-')), 'plan.yaml'), plan)];
        },
        remove: (namespace) => [process.execPath, CLI, 'destroy', 'bench', '-n', namespace, '--delete=crds', '--yes'],
      },
    };
    const seconds = STAGES.map(() => ({ helm: [], falsework: [] }));
    for (let round = 0; round < ROUNDS; round++) {
      for (const [tool, { deploy, remove }] of Object.entries(tools)) {
        const namespace = await rig.namespace();
        for (const [at, values] of [first, second, second].entries())
          seconds[at][tool].push(await rig.time([deploy(namespace, values)], UNTHROTTLED));
        // The next install needs the names of the chart's CRDs.
        await rig.time([remove(namespace)], UNTHROTTLED);
      }
    }
    return STAGES.map((stage, at) => {
      const [ours, theirs] = [median(seconds[at].falsework), median(seconds[at].helm)];
      const result = `${(ours / theirs).toFixed(2)} (${ours.toFixed(1)} s, ${theirs.toFixed(1)} s)`;
      return row(`A chart, over Helm: ${stage}`, result, '1.0', ours <= theirs);
    });
  },
};
