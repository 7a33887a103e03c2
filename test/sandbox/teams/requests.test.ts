import { expect, test } from '@jest/globals';
import {
  cli,
  client,
  clientOf,
  configMap,
  eventually,
  failureOf,
  fileWith,
  get,
  launchWorker,
  names,
  plan,
  secret,
  step,
  stepIn,
  temporal,
  unique,
} from '../../support/index.js';
import { expectTidy, heldPlan, waitingFor, workflowOf } from '../durability/support.js';
import { detailsOf, gated } from './support.js';

const execute = (type, ...args) =>
  temporal.workflow.execute(type, { workflowId: unique(), taskQueue: 'falsework', args });

test.concurrent('a run that is repeated with its first payload alone does the same', async () => {
  const namespace = unique();
  const input = plan(namespace, [step('a', [configMap('a', { tag: '${params.tag}' })])], {
    parameters: { tag: { default: 'old' } },
  });
  const repeat = async (run) => {
    await run.result();
    const [{ workflowExecutionStartedEventAttributes: started }] = (await workflowOf(run).fetchHistory()).events;
    return execute(started.workflowType.name, JSON.parse(Buffer.from(started.input.payloads[0].data).toString()));
  };
  expect(await repeat(await client.startDeploy(input, { params: { tag: 'new' } }))).toMatchObject({ changed: false });
  expect(await repeat(await client.startDestroy({ name: 'app', namespace }, { dryRun: true }))).toHaveProperty('steps');
  expect((await get('ConfigMap', namespace, 'a')).data.tag).toBe('new');

  const refusal = await failureOf(execute('destroy', { name: 'app', namespace, dryRun: true }, { timeout: '1m' }));
  expect(refusal.cause.message).toContain('a workflow takes one argument');
  const counted = async (query) => (await temporal.workflow.count(query)).count;
  await eventually(async () => {
    expect(await counted(`FalseworkRelease = "${namespace}/app" AND ExecutionStatus = "Failed"`)).toBe(1);
    expect(await counted(`FalseworkSummary = "dry run: ${namespace}/app: destroy"`)).toBe(2);
    expect(await counted(`FalseworkSummary = "${namespace}/app: janitor"`)).toBe(1);
  });
});

test.concurrent('the CLI deploys what "input" printed', async () => {
  const namespace = unique();
  const source = plan(namespace, [step('a', [secret('a', { token: '${params.token}' })])], {
    parameters: { token: { secret: true } },
  });
  const printed = fileWith((await cli(['input', fileWith(source), '--set', 'token=abcdefgh'])).stdout, 'input.json');
  expect(await cli(['deploy', printed])).toMatchObject({ code: 0 });
  expect((await get('Secret', namespace, 'a')).data.token).toBe(btoa('abcdefgh'));
  expect(await client.diff({ files: [printed] })).toMatchObject({ changed: false });
});

test.concurrent('an approval shows its changes, covers one revision, and is recorded', async () => {
  const namespace = unique();
  const release = { name: 'app', namespace };
  const first = await client.startDeploy(gated(namespace, 'one'));
  await stepIn(first, 'rest', 'approval');
  const second = await client.startDeploy(gated(namespace, 'two'), { ifBusy: 'supersede', by: 'deployer' });
  await stepIn(second, 'rest', 'approval');
  expect(
    (await client.startDeploy(gated(namespace, 'two'), { ifBusy: 'supersede', by: 'other', note: 'again' })).info,
  ).toMatchObject({ isAttached: true });

  const approve = (...flags) => cli(['approve', 'app', 'rest', '-n', namespace, ...flags]);
  expect(await approve('--revision', '1')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is of revision 2'),
  });
  expect((await failureOf(second.approve({ step: 'rets' }))).message).toContain('these ask for approval: rest');
  await workflowOf(second).signal('approve', { step: 'rest', revision: 1 });
  const details = await eventually(async () => {
    expect(await detailsOf(second)).toContain('A signal was ignored');
    return detailsOf(second);
  });
  expect(details).toContain(`falsework approve app rest -n ${namespace} --revision 2`);
  expect(details).toContain('data.value: "one" → "two"');
  expect(await names('ConfigMap', namespace)).toEqual(['canary']);

  expect((await approve('--revision', '2', '--comment', 'looks well')).stdout).toBe('Approved rest of revision 2.\n');
  await second.result();
  const { events } = await workflowOf(second).fetchHistory();
  expect(events.filter((event) => event.activityTaskCancelRequestedEventAttributes)).toEqual([]);
  expect((await client.history(release))[1]).toMatchObject({
    by: 'deployer',
    approvals: [{ step: 'rest', by: expect.any(String), comment: 'looks well' }],
  });
});

test.concurrent('an approval in advance says that it is one', async () => {
  const { namespace, input, lift } = await heldPlan();
  input.spec.steps.push(step('rest', [configMap('rest')], { needs: ['web'], approval: true }));
  const run = await client.startDeploy(input);
  await waitingFor(run, 'web');
  expect(await detailsOf(run)).toMatch(/`web` \*\*running\*\*.*waits for `Deployment/);
  expect(await run.approve({ step: 'rest', by: 'approver' })).toMatchObject({ inAdvance: true, revision: 1 });
  await lift();
  await run.result();
  expect(await detailsOf(run)).toMatch(
    /revision 1: succeeded[^]*approved in advance by `approver`[^]*\(helpers\)` \*\*deleted/,
  );
  expect((await client.history({ name: 'app', namespace }))[0].approvals).toMatchObject([{ inAdvance: true }]);
});

test.concurrent.each(['cancel', 'terminate'])('a worker cleans up after a run whose janitor got a %s', async (verb) => {
  const { namespace, input } = await heldPlan();
  const run = await client.startDeploy(input);
  await waitingFor(run, 'web');
  const janitor = temporal.workflow.getHandle(`janitor-${run.info.runId}`);
  await janitor[verb]();
  await failureOf(janitor.result());
  expect(await names('Deployment', namespace)).toContain('helper');
  expect((await client.status({ name: 'app', namespace })).revision.outcome).toBe('running');

  await workflowOf(run).terminate();
  expect(await eventually(() => janitor.result())).toMatchObject({
    deletedHelpers: [`Deployment ${namespace}/helper`],
    freedLock: true,
  });
  await expectTidy(namespace, 'interrupted');
});

test.concurrent('a worker that starts later cleans up after a run that was terminated with its janitor', async () => {
  const [{ namespace, input }, worker] = await Promise.all([heldPlan(), launchWorker()]);
  const run = await clientOf({ taskQueue: worker.taskQueue }).startDeploy(input);
  await waitingFor(run, 'web');
  await worker.kill();
  const janitorId = `janitor-${run.info.runId}`;
  for (const handle of [temporal.workflow.getHandle(janitorId), workflowOf(run)]) await handle.terminate();
  const query = `WorkflowId = "${janitorId}" AND ExecutionStatus = "Terminated"`;
  await eventually(async () => expect((await temporal.workflow.count(query)).count).toBe(1));
  await launchWorker({ taskQueue: worker.taskQueue });
  await eventually(() => expectTidy(namespace, 'interrupted'));
});

test.concurrent("a release's runs are only those for the client's own cluster", async () => {
  const [namespace, idle] = [unique(), clientOf({ taskQueue: unique('queue') })];
  const start = (cluster) =>
    idle.startDeploy(plan(namespace, [step('app', [configMap('app')])]), { cluster, skipWorkerCheck: true });
  const runs = [await start('another'), await start(undefined)];
  const query = `WorkflowId STARTS_WITH "${namespace}."`;
  await eventually(async () => expect((await temporal.workflow.count(query)).count).toBe(2));
  expect((await idle.running({ name: 'app', namespace })).map(({ info }) => info.runId)).toEqual([runs[1].info.runId]);
  for (const run of runs) await workflowOf(run).terminate();
});
