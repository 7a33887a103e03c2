import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { expect, test } from '@jest/globals';
import { janitorId } from '../../src/protocol/workflows.js';
import { clientOn, heldPlan, waitingFor, workflowOf } from '../sandbox/durability/support.js';
import {
  client,
  configMap,
  failureOf,
  job,
  launchWorker,
  list,
  plan,
  step,
  temporal,
  unique,
} from '../support/index.js';
import { jsonFields } from './json-fields.js';
import { fullPlan, OPEN_RUNS, serveFiles, stallingCaptures } from './open-runs.js';
import { fixtureOf } from './releases.js';
import { publicSurface } from './surface.js';

const { historyToJSON } = await globalThis.importNatively('@temporalio/common/lib/proto-utils');

const git = (...args) => execFileSync('git', args, { encoding: 'utf8' }).trim();
const commit = git('rev-parse', '--short=7', 'HEAD');
if (git('status', '--porcelain', 'src')) throw new Error('Commit the changes in src first: fixtures are of a commit.');
// This fails if the folder exists, so the fixtures of a release are never replaced.
mkdirSync(fixtureOf(commit));
mkdirSync(fixtureOf(commit, 'histories'));

const save = (name, lines) => writeFileSync(fixtureOf(commit, name), lines.join('\n') + '\n');
const oneToALine = (items) => items.map((item) => JSON.stringify(item)).join(',\n');

/** Saves a history without what would name the machine. Replay compares none of that. */
async function record(name, workflow) {
  const anonymous = (key, value) => {
    if (key === 'stackTrace') return undefined;
    if (key === 'identity') return 'recorder';
    return value?.normalName ? { ...value, name: 'sticky' } : value;
  };
  const { events } = JSON.parse(historyToJSON(await workflow.fetchHistory()), anonymous);
  const readable = JSON.stringify(events, (key, value) =>
    key === 'data' && typeof value === 'string' ? atob(value) : value,
  );
  for (const secret of [process.cwd(), `@${hostname()}`]) expect(readable).not.toContain(secret);
  save(`histories/${name}.json`, ['{"events": [', oneToALine(events), ']}']);
}

async function recordEnded(name, starting) {
  const run = await starting;
  await run.result();
  await record(name, workflowOf(run));
}

test('the source, and the public names', async () => {
  git('archive', '-9', `--output=${fixtureOf(commit, 'source.tar.gz')}`, commit, 'src', 'package.json');
  save('surface.txt', publicSurface({ isBrief: true }));
  save('json-fields.txt', await jsonFields());
});

test.concurrent('a deploy, its release, a repeat, a dry run, a rollback and a destroy', async () => {
  const release = { name: 'app', namespace: 'recorded-release' };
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
