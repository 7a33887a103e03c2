import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { Life } from '../../durability/life.js';
import { MEMBERS_LIFE, MEMBERS_RESULTS } from '../../durability/members-life.js';
import { ROLLOUT_LIFE, ROLLOUT_RESULTS } from '../../durability/rollout-life.js';
import { configMap, plan, step } from '../../support/index.js';

const SEED = process.env.KILLS_SEED ?? '660';
const ONE_IN = 100;
/** Kills wait for Temporal's timeouts, and for new processes. */
const PATIENCE_MS = 600_000;

const lotOf = (point) => createHash('sha256').update(`${SEED} ${point}`).digest().readUInt32BE() % ONE_IN;

test.concurrent(
  'a sample of kills changes nothing in a Curve deploy, upgrade, rollback and destroy',
  async () => {
    const lives = [undefined, 0, 1].map((lot) => new Life((point) => lotOf(point) === lot));
    const [undisturbed, ...others] = await Promise.all(lives.map((life) => life.live()));
    expect(undisturbed.outcomes).toMatchObject({
      deploy: { result: { revision: 1 }, jobsCreated: Array(5).fill(expect.any(String)) },
      rollback: { result: { revision: 3 }, jobsCreated: [expect.stringContaining('curve-health')] },
      destroy: { result: { found: true }, jobsCreated: [expect.stringContaining('cleanup')] },
    });
    for (const { killed, outcomes } of others)
      expect({ killed, outcomes }).toEqual({ killed, outcomes: undisturbed.outcomes });
    const struck = others.flatMap(({ killed }) => [...killed].map((point) => / (\w+):/.exec(point)[1]));
    expect(new Set(struck)).toEqual(new Set(['deploy', 'upgrade', 'rollback', 'destroy']));
  },
  PATIENCE_MS,
);

test.concurrent(
  'a kill in the midst of each move of a member resumes at that member',
  async () => {
    const points = [
      'after add: apply statefulsets/db',
      'before roll: apply pods/db-0/eviction',
      'after roll: apply pods/db-1/eviction',
      'after grow: delete statefulsets/db',
      'after remove: record that db has 1 left, and 1 in hand, drained',
    ];
    const { outcomes, killed } = await new Life((point) => points.includes(point)).live(MEMBERS_LIFE);
    expect(Object.values(outcomes).map(({ result }) => result)).toEqual(MEMBERS_RESULTS);
    expect([...killed]).toEqual(points);
  },
  PATIENCE_MS,
);

test.concurrent(
  'a Rollout that is killed in a wave, after a bake and in its undo ends as it would have',
  async () => {
    const points = [
      'after good-a: create the namespace',
      'after good-a: record the bake',
      'before bad-b: record the intent, to undo',
      'after bad-a: apply configmaps/config, to undo',
    ];
    const { outcomes, killed } = await new Life((point) => points.includes(point)).live(ROLLOUT_LIFE);
    expect(Object.values(outcomes).map(({ result }) => result)).toMatchObject(ROLLOUT_RESULTS);
    expect(killed).toEqual(new Set(points));
  },
  PATIENCE_MS,
);

test.concurrent(
  'a run that is killed as it closes reports what it did',
  async () => {
    // Nothing in this Plan is waited for, so all of its work fits one workflow task.
    const steps = [step('one', [configMap('one')]), step('cleanup', [configMap('last')], { onDestroy: true })];
    const operations = {
      deploy: (client, namespace) => client.deploy(plan(namespace, steps)),
      destroy: (client, namespace) => client.destroy({ name: 'app', namespace }),
    };
    const points = ['after deploy: free the lock', 'after destroy: delete the Plan of the deploy'];
    const { outcomes, killed } = await new Life((point) => points.includes(point)).live({ operations });
    expect(outcomes.deploy.result).toEqual({ revision: 1, changed: true, outputs: {} });
    expect(outcomes.destroy.result).toEqual({ found: true, deleted: 1, kept: [] });
    expect(outcomes.destroy.state).toMatchObject([{ name: 'kube-root-ca.crt' }, { revisions: [], objects: [] }]);
    expect([...killed]).toEqual(points);
  },
  PATIENCE_MS,
);
