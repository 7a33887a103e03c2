import { expect } from '@jest/globals';
import { rolloutOf, version, waveIn } from '../sandbox/rollouts/support.js';
import {
  configMap,
  unprobedDeployment,
  eventually,
  failureOf,
  job,
  plan,
  setPodRules,
  step,
  temporal,
} from '../support/index.js';

const image = 'app:${params.version}';
const source = plan(
  undefined,
  [
    step('migrate', [job('migrate', { image })]),
    step('web', [configMap('web', { version: '${params.version}' }), unprobedDeployment('web', { image })], {
      needs: ['migrate'],
    }),
  ],
  { parameters: { version: {} } },
);

/** Two waves of one target, `a` and `b`, which both run version 1. */
async function atFirstVersion(client, first, second) {
  const waves = [
    { targets: ['a'], ...first },
    { targets: ['b'], ...second },
  ];
  const rollout = rolloutOf(waves, { source });
  const install = (target) => client.deploy(source, version('1', rollout.release(target)));
  await Promise.all(['a', 'b'].map(install));
  return rollout;
}

async function atApproval(client) {
  const rollout = await atFirstVersion(client, { bake: '1s' }, { approval: true });
  const run = await client.rollouts.start(rollout.resource, version('2'));
  await waveIn(run, 1, 'approval');
  const finish = async (going) => {
    await going.approve('wave-2');
    await going.result();
  };
  return { rollout, run, finish, versions: ['2', '2'] };
}

const bakedMsOf = async (run) => (await run.progress()).waves[0].bakedMs;
const undoStatesOf = async (run) => (await failureOf(run.result())).progress.targets.map(({ undo }) => undo?.state);

/**
 * Each starts a Rollout of version 2, and returns once it is held at that point. `finish(handle)` takes it to its end,
 * where the targets run `versions`.
 */
export const OPEN_ROLLOUTS = {
  approval: atApproval,

  async bake(client) {
    // It looks at its targets as often as their check asks, which here always passes.
    const check = { name: 'home', http: { service: 'web', port: 80 }, every: '500ms', onUnreachable: 'pass' };
    const rollout = await atFirstVersion(client, { bake: '1h' });
    const steps = [...source.spec.steps, { name: 'verify', needs: ['web'], checks: [check] }];
    rollout.resource.spec.source = { ...source, spec: { ...source.spec, steps } };
    const run = await client.rollouts.start(rollout.resource, version('2'));
    await eventually(async () => expect(await bakedMsOf(run)).toBeGreaterThan(0));
    const finish = async (going) => {
      const before = await bakedMsOf(going);
      expect(before).toBeGreaterThan(0);
      await eventually(async () => expect(await bakedMsOf(going)).toBeGreaterThan(before));
      await going.cancel({ rollback: true });
      expect(await undoStatesOf(going)).toEqual(['rolled-back', undefined]);
    };
    return { rollout, run, finish, versions: ['1', '1'] };
  },

  async undo(client) {
    const rollout = await atFirstVersion(client, {}, { approval: true });
    await setPodRules(rollout.namespace('b'), [{ match: '^migrate-', image: ':2$', fail: 'exit' }]);
    const run = await client.rollouts.start(rollout.resource, version('2'));
    await waveIn(run, 1, 'approval');
    await setPodRules(rollout.namespace('a'), [{ match: '^web-', image: ':1$', hold: true }]);
    await run.approve('wave-2');
    await eventually(async () => {
      expect((await run.progress()).phase).toBe('rolling-back');
      expect(await rollout.versions()).toEqual(['1', '1']);
    });
    const finish = async (going) => {
      await setPodRules(rollout.namespace('a'), []);
      expect(await undoStatesOf(going)).toEqual(['rolled-back', 'rolled-back']);
    };
    return { rollout, run, finish, versions: ['1', '1'] };
  },

  async continued(client) {
    const open = await atApproval(client);
    const { workflowId, runId } = open.run.info;
    const first = temporal.workflow.getHandle(workflowId, runId);
    // Temporal suggests continuing as new once a history has 4 MB. A pause makes the Rollout look up from its wait.
    for (let megabytes = 0; megabytes < 5; megabytes++) await first.signal('padding', 'x'.repeat(2 ** 20));
    await eventually(async () => {
      await open.run.pause();
      await open.run.resume();
      expect((await first.describe()).status.name).toBe('CONTINUED_AS_NEW');
    });
    await waveIn(open.run, 1, 'approval');
    return open;
  },
};
