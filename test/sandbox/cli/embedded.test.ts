import { expect, test } from '@jest/globals';
import { freePort } from '../../../src/sandbox/ports.js';
import {
  client,
  configMap,
  deployment,
  eventually,
  fileWith,
  folderWith,
  get,
  job,
  launchCli,
  list,
  names,
  observe,
  plan,
  secret,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';

// Each command starts a Temporal server and a worker, so these tests do not run side by side.

/** A namespace in which pods named `web` stay unready until `lift()`, and a machine that has no Temporal. */
async function setUp() {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^web', hold: true }]);
  const env = { FALSEWORK_STATE: folderWith(), TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
  const run = (...args) => launchCli([...args, '--embedded', '-n', namespace], { env });
  const history = () => client.history({ name: 'app', namespace });
  return {
    namespace,
    run,
    history,
    deploy: (...steps) => run('deploy', fileWith(plan(namespace, steps))),
    lift: () => setPodRules(namespace, []),
    outcomes: async () => (await history()).toSorted((a, b) => a.number - b.number).map(({ outcome }) => outcome),
  };
}

const helper = step('helper', [deployment('helper'), job('seed')], { temporary: true });
const web = step('web', [deployment('web')], { needs: ['helper'] });
const WAITING = 'Deployment web: 0 of 1 ready';

async function killedWhileWaiting(command) {
  await command.says(WAITING);
  await command.kill();
}

test('a killed deploy resumes as the same run, and bad input leaves it be', async () => {
  const { namespace, deploy, lift, history } = await setUp();
  const observer = await observe(namespace, ['Job']);
  await killedWhileWaiting(deploy(helper, web));
  const [{ run }] = await history();
  await lift();

  expect(await deploy(web).ended).toMatchObject({ code: 2 });
  expect(await deploy(helper, web).ended).toMatchObject({ code: 0, stderr: expect.stringContaining('attached') });
  expect(await history()).toMatchObject([{ outcome: 'succeeded', run }]);
  expect(await names('Deployment', namespace)).toEqual(['web']);
  expect((await observer.events()).filter(({ type }) => type === 'ADDED')).toHaveLength(1);
});

const keys = step('keys', [secret('keys', { key: 'precious' })]);

test.each([
  ['another input', ({ deploy }) => deploy(keys), ['interrupted', 'succeeded']],
  ['a destroy that keeps the objects', ({ run }) => run('destroy', 'app', '--yes', '--keep-objects'), undefined],
  ['a cancel', ({ run }) => run('cancel', 'app'), ['cancelled']],
])('a killed deploy does no more work after %s', async (_name, next, outcomes) => {
  const world = await setUp();
  const { namespace } = world;
  await client.deploy(plan(namespace, [keys]));
  const { uid } = (await get('Secret', namespace, 'keys')).metadata;
  await killedWhileWaiting(world.deploy(helper, web, step('later', [configMap('later')], { needs: ['web'] })));
  const observer = await observe(namespace, ['ConfigMap']);
  await world.lift();
  await eventually(async () => expect((await get('Deployment', namespace, 'web')).status.readyReplicas).toBe(1));

  expect(await next(world).ended).toMatchObject({ code: 0 });
  expect((await get('Secret', namespace, 'keys')).metadata.uid).toBe(uid);
  expect((await observer.events()).map(({ name }) => name)).not.toContain('later');
  expect(await names('Deployment', namespace)).not.toContain('helper');
  expect(await list('Lease', namespace)).toEqual([]);
  if (outcomes) expect(await world.outcomes()).toEqual(['succeeded', ...outcomes]);
});

test.each([
  ['ends', ({ lift }) => lift(), 'succeeded'],
  ['is killed', (_world, first) => first.kill(), 'interrupted'],
])('a deploy that waits its turn finishes when the command before it %s', async (_name, end, outcome) => {
  const world = await setUp();
  const first = world.deploy(helper, web);
  await first.says(WAITING);
  // Its approval holds the second deploy until the first command has gone.
  const second = world.deploy(step('second', [configMap('second'), deployment('app')], { approval: true }));
  await second.says('Deploying');
  await end(world, first);
  await first.ended;
  await eventually(async () => expect(await world.outcomes()).toEqual([outcome, 'running']));

  const approving = world.run('approve', 'app', 'second');
  expect(await Promise.all([second.ended, approving.ended])).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect(await world.outcomes()).toEqual([outcome, 'succeeded']);
  expect(await names('Deployment', world.namespace)).toEqual(['app']);
});
