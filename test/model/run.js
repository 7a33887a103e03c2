// Plays MODEL_RUNS sequences (2,000) on the API server in memory, from MODEL_SEED (1). It runs outside jest, for speed.
import { build } from 'esbuild';

const contents = `
  import fc from 'fast-check';
  import { sequences } from './operations.js';
  import { play } from './play.js';
  import { MemoryWorld } from './memory-world.js';
  export const check = (settings, tally) =>
    fc.assert(fc.asyncProperty(sequences, async (each) => void (await play(new MemoryWorld(), each, tally))), settings);
`;
const outfile = new URL('../../node_modules/.cache/falsework/model.mjs', import.meta.url).pathname;
await build({
  stdin: { contents, resolveDir: import.meta.dirname },
  outfile,
  bundle: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
});

const { MODEL_RUNS = 2000, MODEL_SEED = 1 } = process.env;
const tally = {};
await (await import(outfile)).check({ numRuns: Number(MODEL_RUNS), seed: Number(MODEL_SEED) }, tally);
console.log(`The invariants held in ${MODEL_RUNS} sequences.`);
console.table(Object.fromEntries(Object.entries(tally).sort()));
