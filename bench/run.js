import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { CHARTS } from './chart.js';
import { FLEETS } from './fleet.js';
import { MEMBERS } from './members.js';
import { PAGES } from './page.js';
import { Rig } from './rig.js';
import { ROLLOUTS } from './rollout.js';
import { SCALES } from './scale.js';
import { chain } from './shapes.js';
import { race, RACES } from './speed.js';
import { TENFOLD } from './tenfold.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: 'string', default: '3' } },
});
const usual = [...Object.keys(RACES), ...Object.keys(SCALES)];
// These take long, so they run only when they are named.
const LONG = { ...ROLLOUTS, ...MEMBERS, ...FLEETS, ...PAGES, ...CHARTS, ...TENFOLD };
const known = [...usual, ...Object.keys(LONG)];
const chosen = positionals.length > 0 ? positionals : usual;
if (chosen.some((name) => !known.includes(name))) {
  console.error(`Usage: npm run bench -- [--rounds N] [${known.join('|')}]...`);
  process.exit(2);
}

console.log(
  `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}. The nodes are simulated.`,
);
const rig = new Rig();
try {
  await rig.start();
  // Fills the caches of each tool, and warms the worker.
  await race(rig, { steps: chain(3), rows: [['', {}]] }, 1);
  for (const name of chosen) {
    console.log(`Measuring: ${name}`);
    const rows = await (name in RACES
      ? race(rig, RACES[name], Number(values.rounds))
      : (SCALES[name] ?? LONG[name])(rig));
    console.table(rows);
    if (rows.some(({ met }) => !met)) process.exitCode = 1;
  }
} finally {
  await rig.stop();
}
