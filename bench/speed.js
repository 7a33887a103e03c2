import { CONTENDERS } from './contenders.js';
import { median } from './rig.js';
import { abreast, chain, configMaps, curveLike } from './shapes.js';

/** Each row's targets are ratios to the floor and to Helm. A second row is the same deploy again. */
export const RACES = {
  graph: { steps: curveLike(), rows: [['Curve-like graph, 35 workloads', { floor: 1.08 }]] },
  chain: {
    steps: chain(20),
    rows: [
      ['Chain of 20 Deployments', { floor: 1.6, helm: 0.5 }],
      ['The same chain, unchanged', { floor: 2 }],
    ],
  },
  maps: {
    steps: configMaps(1000),
    rows: [
      ['1,000 ConfigMaps', { floor: 1.5 }],
      ['The same ConfigMaps, unchanged', { floor: 0.6 }],
    ],
  },
  wide: {
    steps: abreast(500),
    rows: [['500 steps of one Deployment, side by side', { floor: 1.3 }]],
    // helmfile would run Helm 500 times.
    contenders: ['floor', 'falsework', 'helm'],
  },
};

/** The contenders take turns within each round, so that a slow minute falls on all of them. */
export async function race(rig, { steps, rows, contenders = Object.keys(CONTENDERS) }, rounds) {
  const seconds = rows.map(() => ({}));
  for (let round = 0; round < rounds; round++) {
    for (const contender of contenders) {
      const run = await rig.prepare(contender, steps);
      for (const row of run ? seconds : []) (row[contender] ??= []).push(await run());
    }
  }
  return rows.map(([shape, targets], index) => {
    const medians = Object.fromEntries(Object.entries(seconds[index]).map(([name, values]) => [name, median(values)]));
    const ratios = { floor: medians.falsework / medians.floor, helm: medians.falsework / medians.helm };
    const shown = (name) => `${ratios[name].toFixed(2)}${name in targets ? ` (target ${targets[name]})` : ''}`;
    return {
      shape,
      ...Object.fromEntries(Object.entries(medians).map(([name, value]) => [name, Number(value.toFixed(2))])),
      '× floor': shown('floor'),
      '× Helm': shown('helm'),
      met: Object.entries(targets).every(([name, target]) => ratios[name] <= target),
    };
  });
}
