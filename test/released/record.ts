import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { janitorId } from '../../src/protocol/workflows.js';
import { clientOn, heldPlan, waitingFor, workflowOf } from '../sandbox/durability/support.js';
import {
  client,
  clientOf,
  configMap,
  eventually,
  failureOf,
  fileWith,
  folderWith,
  job,
  launch,
  launchCli,
  launchWorker,
  list,
  plan,
  step,
  temporal,
  unique,
} from '../support/index.js';
import { useOwnPrograms } from '../support/programs.js';
import { embeddedPlan, sameCluster } from './embedded.js';
import { FEATURES, holdUpgrade, POINTS, sourceOf, startInstall, tagged } from './features.js';
import { jsonFields } from './json-fields.js';
import { OPEN_ROLLOUTS } from './open-rollouts.js';
import { fullPlan, OPEN_RUNS, serveFiles, stallingCaptures } from './open-runs.js';
import { anonymize, commit, git, oneToALine, record, recordEnded, save } from './recorder.js';
import { FIXTURE_KEY, fixtureOf } from './releases.js';
import { objectsIn } from './stored.js';
import { publicSurface } from './surface.js';

beforeAll(useOwnPrograms);

test('the source, and the public names', async () => {
  git('archive', '-9', `--output=${fixtureOf(commit, 'source.tar.gz')}`, commit, 'src', 'package.json');
  save('surface.txt', publicSurface({ isBrief: true }));
  save('json-fields.txt', await jsonFields());
});

test.concurrent('a deploy, its release, a repeat, a dry run, a rollback and a destroy', async () => {
  const release = { name: 'app', namespace: `release-${commit}` };
  const upgrade = fullPlan(release.namespace, { image: 'app:2', more: [configMap('extra')] });
  await serveFiles(release.namespace);
  await recordEnded('success', client.startDeploy(fullPlan(release.namespace)));
  await recordEnded('dry-run', client.startDeploy(upgrade, { dryRun: true }));
  await client.deploy(upgrade);
  await recordEnded('repeat', client.startDeploy(upgrade));
  const secrets = (await list('Secret', release.namespace)).map(({ metadata, ...secret }) => {
    const { name, namespace, labels, annotations } = metadata;
    return { ...secret, metadata: { name, namespace, labels, annotations } };
  });
  save('release.json', ['[', oneToALine(secrets), ']']);
  await recordEnded('rollback', client.startRollback(release));
  await recordEnded('destroy', client.startDestroy(release, { deleteNamespace: true }));
});

test.concurrent('a failure', async () => {
  const run = await client.startDeploy((await heldPlan({ timeout: '1s' })).input);
  await failureOf(run.result());
  await record('failure', workflowOf(run));
});

test.concurrent('a cancellation, and its janitor', async () => {
  const run = await client.startDeploy((await heldPlan()).input);
  await waitingFor(run, 'web');
  await run.cancel();
  await failureOf(run.result());
  await record('cancellation', workflowOf(run));
  const janitor = temporal.workflow.getHandle(janitorId(run.info.runId));
  await janitor.result();
  await record('janitor', janitor);
});

test.concurrent('an automatic rollback, and its child', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('app', [configMap('app')])]));
  const broken = plan(namespace, [step('app', [configMap('app'), job('migrate', { sim: { fail: 'exit' } })])]);
  const run = await client.startDeploy(broken, { rollbackOnFailure: true });
  expect((await failureOf(run.result())).message).toContain('Rolled back');
  await record('automatic-rollback', workflowOf(run));
  await record('automatic-rollback-child', temporal.workflow.getHandle(`${run.info.workflowId}.rollback`));
});

test.concurrent('an approval, asked for and granted', async () => {
  const { run, unblock } = await OPEN_RUNS.approval(client, unique());
  await record('approval', workflowOf(run));
  await unblock();
  await recordEnded('approval-granted', run);
});

test.concurrent.each(['wait', 'capture', 'prune'])('a run that is open in a %s', async (point) => {
  const captures = await stallingCaptures(() => point === 'capture');
  const { taskQueue } = await launchWorker({ env: { KUBECONFIG: captures.kubeconfig } });
  const { run } = await OPEN_RUNS[point](clientOn(taskQueue), unique(), captures);
  await record(`open-in-${point}`, workflowOf(run));
});

async function store(name, namespace, files = {}) {
  const objects = oneToALine(await objectsIn(namespace));
  save(`stored/${name}.json`, [`{"files": ${JSON.stringify(files)},`, '"objects": [', objects, ']}']);
}

test.each(POINTS)('$feature, open at $point', async ({ feature, point, isFirst }) => {
  const namespace = isFirst ? `${feature}-${commit}` : unique();
  const files = FEATURES[feature].files(namespace, 260);
  const [source, at] = [sourceOf(files), FEATURES[feature].points[point]];
  const install = await startInstall(client, source, namespace);
  await install.result();
  const upgrade = await holdUpgrade(client, source, namespace, at);
  await record(`${feature}-open-${point}`, workflowOf(upgrade));
  await at.lift(namespace);
  await upgrade.result();
  if (!isFirst) return;

  await recordEnded(`${feature}-install`, install);
  await recordEnded(`${feature}-upgrade`, upgrade);
  await store(feature, namespace, files);
  await recordEnded(`${feature}-repeat`, client.startDeploy(source, tagged('2')));
  await recordEnded(`${feature}-rollback`, client.startRollback({ name: 'app', namespace }));
  await recordEnded(`${feature}-destroy`, client.startDestroy({ name: 'app', namespace }));
});

test('encrypted runs, from code and followed by the CLI', async () => {
  const env = { FALSEWORK_PAYLOAD_KEYS: FIXTURE_KEY };
  const { taskQueue } = await launchWorker({ env });
  const { run, unblock } = await OPEN_RUNS.approval(clientOf({ taskQueue, payloadKeys: [FIXTURE_KEY] }), unique());
  await record('encrypted-open', workflowOf(run));
  await unblock();
  await recordEnded('encrypted', run);

  const { namespace, input } = await heldPlan();
  launchCli(['deploy', fileWith(input), '--task-queue', taskQueue], { env });
  const query = { namespace: 'default', query: `WorkflowId STARTS_WITH "${namespace}."` };
  const followed = await eventually(async () => {
    const [{ execution }] = (await temporal.workflowService.listWorkflowExecutions(query)).executions;
    const { pendingActivities } = await temporal.workflowService.describeWorkflowExecution({ ...query, execution });
    expect(pendingActivities).not.toEqual([]);
    return temporal.workflow.getHandle(execution.workflowId);
  });
  await record('encrypted-open-followed', followed);
});

test.each(Object.keys(OPEN_ROLLOUTS))('a Rollout that is open at %s, and its children', async (point) => {
  const { rollout, run, finish } = await OPEN_ROLLOUTS[point](client);
  const latest = temporal.workflow.getHandle(run.info.workflowId);
  const recordChildren = async (name, events) => {
    const started = events.flatMap((event) => event.childWorkflowExecutionStartedEventAttributes ?? []);
    for (const [index, { workflowExecution, workflowType }] of started.entries())
      await record(`${name}-${index + 1}-${workflowType.name}`, workflowOf({ info: workflowExecution }));
  };
  const events = await record(`rollout-open-${point}`, latest);
  if (point === 'undo') await recordChildren('rollout-open-undo', events);
  if (point === 'continued') await record('rollout-continued-first', workflowOf(run));
  if (point === 'approval') await store('rollout-target', rollout.namespace('a'));
  await finish(run);
  const all = await record(`rollout-${point}`, latest);
  if (point === 'bake') await recordChildren('rollout-bake', all);
});

test('the state of an --embedded deploy that was killed', async () => {
  const [namespace, state] = [`embedded-${commit}`, folderWith()];
  const env = { KUBECONFIG: await sameCluster(), FALSEWORK_STATE: state };
  const files = { 'plan.json': embeddedPlan(namespace) };
  const deploy = launchCli(['deploy', 'plan.json', '--embedded'], { env, cwd: folderWith(files) });
  await deploy.says('falsework approve');
  await deploy.kill();
  // The server ends soon after its command, and gives up the database as it does.
  await eventually(() => expect(readdirSync(state, { recursive: true }).join()).not.toMatch(/-(wal|journal)/));

  const database = readdirSync(state, { recursive: true }).find((name) => name.endsWith('temporal.db'));
  anonymize(join(state, database), state);
  const archive = fixtureOf(commit, 'embedded-state.tar.gz');
  expect(await launch('tar', ['-czf', archive, '--owner=0', '--group=0', '-C', state, '.']).ended).toMatchObject({
    code: 0,
  });
  await store('embedded', namespace, files);
});
