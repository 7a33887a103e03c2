import { expect, jest, test } from '@jest/globals';
import { Lock } from '../../../src/release/lock.js';
import { queuedIdPrefix } from '../../../src/rollouts/protocol.js';
import {
  cli,
  client,
  clientOf,
  deployment,
  eventually,
  failureOf,
  fileWith,
  get,
  kube,
  launchCli,
  launchWorker,
  list,
  secret,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { rolloutOf, version, versioned, waveIn } from './support.js';

const { rollouts } = client;
const WAVES = [{ targets: ['a'] }, { targets: ['b'], approval: true }];
const phaseIs = (run, phase) => eventually(async () => expect((await run.progress()).phase).toBe(phase));
const ungated = (resource) => ({
  ...resource,
  spec: { ...resource.spec, waves: resource.spec.waves.map(({ approval, ...wave }) => wave) },
});

test.concurrent('Rollouts that wait take their turns in order, also when the last repeats the first', async () => {
  const { name, resource, release, versions } = rolloutOf(WAVES);
  const first = await rollouts.start(resource, version('1'));
  await waveIn(first, 1, 'approval');
  const queued = [];
  for (const tag of ['2', '3', '2']) {
    queued.push(await rollouts.start(ungated(resource), version(tag, { ifBusy: 'wait' })));
    await eventually(async () => expect(await rollouts.queued(name)).toHaveLength(queued.length));
  }
  await phaseIs(queued[2], 'queued');
  expect((await rollouts.start(ungated(resource), version('2', { ifBusy: 'wait' }))).info.isAttached).toBe(true);
  expect((await cli(['status', `rollout/${name}`])).stdout.match(/Queued behind it/g)).toHaveLength(3);

  await first.approve();
  await Promise.all(queued.map((run) => run.result()));
  expect(await versions()).toEqual(['2', '2']);
  expect((await client.history(release('b'))).map(({ params }) => params.version)).toEqual(['1', '2', '3', '2']);
  await eventually(async () =>
    expect((await rollouts.history(name)).map(({ outcome, params }) => [outcome, params.version])).toEqual(
      ['1', '2', '3', '2'].map((tag) => ['succeeded', tag]),
    ),
  );
});

test.concurrent('the command of a Rollout that waits says when its turn has come', async () => {
  const { name, resource } = rolloutOf(WAVES);
  const first = await rollouts.start(resource, version('1'));
  await waveIn(first, 1, 'approval');
  const second = launchCli(['deploy', fileWith(resource), '--set', 'version=2', '--if-busy', 'wait']);
  await second.says(`rollout ${name}: queued`);
  expect(second.output.stderr).not.toContain('Rolling out');

  await first.approve();
  await second.says(`Rolling out ${name}: its turn has come.`);
  await second.says('--revision');
  await (await rollouts.get(name)).approve();
  expect(await second.ended).toMatchObject({ code: 0 });
});

test.concurrent('a command says that it is not for the Rollouts that are queued', async () => {
  const { name, resource } = rolloutOf(WAVES);
  const first = await rollouts.start(resource, version('1'));
  await waveIn(first, 1, 'approval');
  const second = await rollouts.start(resource, version('2', { ifBusy: 'wait' }));
  await eventually(async () => expect(await rollouts.queued(name)).toHaveLength(1));

  expect(await cli(['approve', `rollout/${name}`, 'wave-2'])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('not for the 1 Rollout queued behind it'),
  });
  await waveIn(second, 1, 'approval');
  expect(await cli(['approve', `rollout/${name}`, 'wave-2'])).toMatchObject({ code: 0, stderr: '' });
  await second.result();
});

/** Version 1 has ended, and version 2 takes its turn only once `letGo` gives it a worker. */
async function betweenTurns(change = (resource) => resource) {
  const rollout = rolloutOf(WAVES);
  const taskQueue = unique('queue');
  const first = await rollouts.start(rollout.resource, version('1'));
  const options = version('2', { ifBusy: 'wait', skipWorkerCheck: true });
  const second = await clientOf({ taskQueue, temporal }).rollouts.start(change(rollout.resource), options);
  await eventually(async () => expect(await rollouts.queued(rollout.name)).toHaveLength(1));
  await first.approve('wave-2');
  await first.result();
  return { ...rollout, second, label: `rollout/${rollout.name}`, letGo: () => launchWorker({ taskQueue }) };
}

test.concurrent('between two turns, a name stands for the Rollout that is next', async () => {
  const { name, label, letGo, versions } = await betweenTurns();
  const [next, status, approval] = await Promise.all([
    rollouts.get(name),
    cli(['status', label]),
    cli(['approve', label, 'wave-2']),
  ]);
  expect(status).toMatchObject({ code: 1, stderr: expect.stringContaining('No worker says') });
  expect(approval).toMatchObject({ code: 0, stderr: '' });
  await letGo();
  expect(await next.result()).toMatchObject({ phase: 'succeeded', params: { version: '2' } });
  expect(await versions()).toEqual(['2', '2']);
});

test.concurrent.each([
  ['cancel', ['1', '1'], 'Cancelled 1 queued Rollout'],
  ['rollback', [undefined, undefined], 'Cancelling 1 queued Rollout'],
])('between two turns, %s cancels the next Rollout, and leaves the versions %j', async (command, left, said) => {
  const { label, second, letGo, versions } = await betweenTurns();
  expect(await cli([command, label])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(said),
  });
  await letGo();
  await failureOf(second.result());
  expect(await versions()).toEqual(left);
});

test.concurrent('cancel reaches a queued Rollout whose name has never had a turn', async () => {
  const { name, resource, versions } = rolloutOf(WAVES);
  const taskQueue = unique('queue');
  const { input } = await rollouts.prepare(resource, version('1', { ifBusy: 'wait' }));
  const queued = await temporal.workflow.start('rollout', {
    workflowId: `${queuedIdPrefix(name)}first`,
    taskQueue,
    args: [input],
  });
  await eventually(async () => expect(await rollouts.queued(name)).toHaveLength(1));

  expect(await cli(['cancel', `rollout/${name}`])).toMatchObject({ code: 0, stderr: 'Cancelled 1 queued Rollout.\n' });
  await launchWorker({ taskQueue });
  await failureOf(queued.result());
  expect(await versions()).toEqual([undefined, undefined]);
});

test.concurrent('between two turns, a Rollout that is not to wait is refused, and overtakes none', async () => {
  const { resource, second, letGo, versions } = await betweenTurns(ungated);
  await expect(rollouts.start(ungated(resource), version('3'))).rejects.toMatchObject({ name: 'Busy' });
  await letGo();
  await second.result();
  expect(await versions()).toEqual(['2', '2']);
});

test.concurrent('a rollback passes over a Rollout that gets its turn while the queue is cancelled', async () => {
  const gated = (resource) => ({
    ...resource,
    spec: { ...resource.spec, waves: resource.spec.waves.map((wave) => ({ ...wave, approval: true })) },
  });
  const { name, second, letGo, versions } = await betweenTurns(gated);
  const own = clientOf({ temporal }).rollouts;
  const runs = await own.runs();
  jest.spyOn(own, 'runs').mockResolvedValue(runs);
  jest.spyOn(runs, 'queued').mockImplementationOnce(async () => {
    const queued = await rollouts.queued(name);
    const worker = await letGo();
    await waveIn(second, 0, 'approval');
    // The cancellation goes to the run that queued, and reaches its child only through the next worker.
    jest
      .spyOn(queued[0], 'cancel')
      .mockImplementation(() => temporal.workflow.getHandle(second.info.workflowId).cancel());
    await worker.kill('SIGKILL');
    void letGo();
    return queued;
  });

  const undo = await own.startRollback(name);
  expect(await undo.result()).toMatchObject({ phase: 'undone' });
  expect(await versions()).toEqual([undefined, undefined]);
});

/** Gives a release's lock to a run that has no worker. Returns how to free it. */
async function lockOf(release) {
  const options = { ...release, skipWorkerCheck: true };
  const { info } = await clientOf({ taskQueue: unique('queue'), temporal }).startDeploy(versioned(), options);
  await new Lock(kube, release).take({ temporalNamespace: 'default', ...info, startedAt: Date.now() });
  return () => temporal.workflow.getHandle(info.workflowId).terminate();
}

test.concurrent.each([
  ['asks for an approval', { approval: true }, () => undefined],
  ['has begun to deploy', {}, lockOf],
])('the undo of a Rollout that %s, and has written nothing, says how to undo the one before', async (_, wave, hold) => {
  const { name, resource, release, versions } = rolloutOf([{ targets: ['a'], ...wave }]);
  await rollouts.deploy(ungated(resource), version('1'));
  const unlock = await hold(release('a'));
  await waveIn(await rollouts.start(resource, version('2')), 0, unlock ? 'deploying' : 'approval');

  const { stdout } = await cli(['rollback', `rollout/${name}`]);
  await unlock?.();
  expect(await versions()).toEqual(['1']);
  const [, command] = /It had changed nothing.*: falsework (.*)/.exec(stdout);
  await cli(command.split(' '));
  expect(await versions()).toEqual([undefined]);
});

/** Two teams whose Rollouts have one name. */
function namesakes() {
  const [ours, { resource, ...theirs }] = [rolloutOf(WAVES), rolloutOf(WAVES)];
  const label = `rollout/${ours.name}`;
  return { ours, theirs: { ...theirs, resource: { ...resource, metadata: ours.resource.metadata } }, label };
}

test.concurrent('a team steers and cancels its own Rollout while that is queued behind another team', async () => {
  const { ours, theirs, label } = namesakes();
  const first = await rollouts.start(theirs.resource, version('1'));
  await waveIn(first, 1, 'approval');
  const inOurs = ['-n', ours.namespace('a')];
  const { stderr: refusal } = await cli(['deploy', fileWith(ours.resource), ...inOurs]);
  expect(refusal).toContain(`not one of namespace ${ours.namespace('a')}`);
  expect(refusal).not.toContain('cancel');
  const waiting = launchCli(['deploy', fileWith(ours.resource), '--if-busy', 'wait', ...inOurs]);
  await waiting.says(`rollout ${ours.name}: queued`);
  await eventually(async () => expect(await rollouts.queued(ours.name)).toHaveLength(1));
  const [queued] = await rollouts.queued(ours.name);
  const [, command] = /To cancel it.*: falsework ([^,]*)/.exec((await waiting.kill('SIGINT')).stderr);

  expect((await cli(['status', label, ...inOurs])).stdout).toContain(`Rollout ${ours.name}: queued`);
  expect(await cli(command.split(' '))).toMatchObject({ code: 0, stderr: 'Cancelled 1 queued Rollout.\n' });
  expect((await failureOf(queued.result())).message).toContain('untouched, since it had no turn: a, b');
  await first.approve();
  await first.result();
  expect(await theirs.versions()).toEqual(['1', '1']);
});

test.concurrent.each([
  ['has deployed before', 'is running or queued', ['1', '1']],
  ['has never had a turn', 'has changed anything in namespace', [undefined, undefined]],
])(
  "behind another team's Rollout, the rollback of one that %s is refused with its queue whole",
  async (_, cause, before) => {
    const { ours, theirs, label } = namesakes();
    if (before[0]) await rollouts.deploy(ungated(ours.resource), version('1'));
    const first = await rollouts.start(theirs.resource, version('1'));
    await waveIn(first, 1, 'approval');
    const queued = await rollouts.start(ungated(ours.resource), version('2', { ifBusy: 'wait' }));
    await eventually(async () => expect(await rollouts.queued(ours.name)).toHaveLength(1));

    const { code, stderr } = await cli(['rollback', label, '-n', ours.namespace('a')]);
    expect(code).not.toBe(0);
    expect(stderr).toContain(cause);
    expect(stderr).toContain(
      `The queue is as it was. To cancel it: falsework cancel ${label} -n ${ours.namespace('a')}`,
    );
    expect(stderr).not.toContain('Cancelling');
    expect(await ours.versions()).toEqual(before);
    await first.approve();
    await queued.result();
    expect([await ours.versions(), await theirs.versions()]).toEqual([
      ['2', '2'],
      ['1', '1'],
    ]);
  },
);

test.concurrent("a release's status does not show another team's Rollout as its own", async () => {
  const { ours, theirs, label } = namesakes();
  await rollouts.deploy(ungated(ours.resource), version('1'));
  const run = await rollouts.start(theirs.resource, version('1'));
  const statusOf = async (team) => JSON.parse((await cli(['status', '-n', team.namespace('a'), '-o', 'json'])).stdout);
  await eventually(async () => expect((await statusOf(theirs)).releases).toMatchObject([{ waiting: 'approval' }]));
  expect(await statusOf(ours)).toMatchObject({ releases: [{ waiting: null }], rollouts: [] });
  expect((await cli(['cancel', label, '-n', ours.namespace('a')])).stderr).toContain(
    `is not running in namespace ${ours.namespace('a')}`,
  );
  await run.approve();
  await run.result();
});

test.concurrent('a team sees and undoes its own Rollout after another team has used the name', async () => {
  const { ours, theirs, label } = namesakes();
  const first = await rollouts.start(ours.resource, version('1', { namespace: ours.namespace('a') }));
  await waveIn(first, 1, 'approval');
  await first.cancel();
  await failureOf(first.result());
  await rollouts.deploy(ungated(theirs.resource), version('2'));

  const status = async () => (await cli(['status', label, '-n', ours.namespace('a')])).stdout;
  await eventually(async () => expect(await status()).toContain(`Rollout ${ours.name}: cancelled`));
  const [, command] = /To go back: falsework (.*)/.exec(await status());
  expect(await cli(command.split(' '))).toMatchObject({ code: 0 });
  expect(await ours.versions()).toEqual([undefined, undefined]);
  expect(await theirs.versions()).toEqual(['2', '2']);
});

test.concurrent('a newer Rollout supersedes those that run and wait, unless it is refused', async () => {
  const { name, resource, versions } = rolloutOf(WAVES);
  const first = await rollouts.start(resource, version('1'));
  await waveIn(first, 1, 'approval');
  const second = await rollouts.start(resource, version('2', { ifBusy: 'wait' }));
  await eventually(async () => expect(await rollouts.queued(name)).toHaveLength(1));

  const broken = versioned([step('more', [deployment('more', { spec: { replicas: -1 } })])]);
  const refused = rollouts.deploy({ ...resource, spec: { ...resource.spec, source: broken } }, { ifBusy: 'supersede' });
  expect((await failureOf(refused)).name).toBe('InvalidInput');
  expect((await first.progress()).phase).toBe('running');

  await rollouts.deploy(ungated(resource), version('3', { ifBusy: 'supersede' }));
  for (const run of [first, second]) expect((await failureOf(run.result())).progress.phase).toBe('superseded');
  expect(await versions()).toEqual(['3', '3']);
});

test.concurrent('an approval is refused for another change, and in another namespace', async () => {
  const { name, resource, namespace, release, versions } = rolloutOf(WAVES);
  const run = await rollouts.start(resource, version('7', { commit: 'abc1234' }));
  await waveIn(run, 1, 'approval');
  const { stdout } = await cli(['status', `rollout/${name}`]);
  expect(stdout).toMatch(
    /Commit: abc1234[^]*Wave wave-2 would make these changes:[^]*version=7[^]*create ConfigMap web/,
  );
  const [, digest] = /--revision (\w+)/.exec(stdout);
  const approve = (...more) => cli(['approve', `rollout/${name}`, 'wave-2', ...more]);
  expect(await approve('--revision', '0123456789ab')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('nothing was approved'),
  });
  expect(await approve('-n', 'other-team')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no target in namespace other-team'),
  });
  expect(await versions()).toEqual(['7', undefined]);

  expect(await approve('--revision', digest, '-n', namespace('b'), '--comment', 'CHG-1')).toMatchObject({ code: 0 });
  await run.result();
  expect(await client.history(release('b'))).toMatchObject([
    { partOf: `rollout/${name}`, approvals: [{ step: 'wave wave-2', by: 'admin', comment: 'CHG-1' }] },
  ]);
  expect((await cli(['history', `rollout/${name}`])).stdout).toMatch(
    /abc1234 +version=7 +2 of 2 targets +wave-2 by admin/,
  );
});

test.concurrent.each(['is refused', 'is terminated'])(
  'a Rollout that %s leaves no stored input behind',
  async (how) => {
    const check = { name: 'forbidden', http: { url: 'http://127.0.0.1:1/' } };
    const keys = step(
      'key',
      [secret('key', { key: '${params.key}' })],
      how === 'is refused' ? { checks: [check] } : {},
    );
    const { resource, namespace } = rolloutOf([{ targets: ['a'], approval: true }], {
      source: versioned([keys], { key: { secret: true } }),
    });
    const run = await rollouts.start(resource, { params: { key: 'open-sesame' } });
    if (how === 'is terminated')
      await waveIn(run, 0, 'approval').then(() => temporal.workflow.getHandle(run.info.workflowId).terminate());
    await failureOf(run.result());
    await temporal.workflow.getHandle(`janitor-${run.info.runId}`).result();
    expect(`is ${(await run.progress()).phase}`).toBe(how);
    expect((await list('Secret', namespace('a'))).map(({ type }) => type)).toEqual(['falsework.dev/release']);
  },
);

test.concurrent('-n moves the targets that name no namespace, and a deploy says so if that is none', async () => {
  const { name, resource, namespace, versions } = rolloutOf([{ targets: ['a'] }]);
  const deploy = () => cli(['deploy', fileWith(resource, 'rollout.json'), '-n', namespace('given')]);
  expect(await deploy()).toMatchObject({ code: 0, stderr: expect.stringContaining('every target names its own') });
  expect([await versions(), await get('ConfigMap', namespace('given'), 'web')]).toEqual([['1'], undefined]);
  expect(await cli(['status', `rollout/${name}`, '-n', namespace('given')])).toMatchObject({ code: 0 });

  delete resource.spec.targets[0].namespace;
  expect(await deploy()).toMatchObject({ code: 0, stderr: expect.not.stringContaining('names its own') });
  expect(await get('ConfigMap', namespace('given'), 'web')).toBeDefined();
});
