import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { MemoryWorld } from '../../model/memory-world.js';
import { sequences } from '../../model/operations.js';
import { play } from '../../model/play.js';
import { SandboxWorld } from '../../model/sandbox-world.js';
import { unique } from '../../support/index.js';

const { MODEL_SANDBOX_RUNS = 4, MODEL_SEED = 1 } = process.env;

const sample = fc.sample(
  sequences.filter((each) => each.length >= 5),
  { seed: Number(MODEL_SEED), numRuns: Number(MODEL_SANDBOX_RUNS) },
);

test.concurrent.each(sample.map((operations, at) => [at, operations]))(
  'sequence %i keeps the invariants on a real cluster, with the outcomes and the objects of the server in memory',
  async (_, operations) => {
    const namespace = unique('model');
    const real = await play(new SandboxWorld(namespace), operations);
    expect([real, operations]).toEqual([await play(new MemoryWorld(namespace), operations), operations]);
  },
);
