import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { expect, test } from '@jest/globals';
import { janitorId } from '../../src/protocol/workflows.js';
import { heldPlan, waitingFor, workflowOf } from '../sandbox/durability/support.js';
import {
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  job,
  list,
  plan,
  setPodRules,
  step,
  stepIn,
  temporal,
  unique,
} from '../support/index.js';

const { historyToJSON } = await globalThis.importNatively('@temporalio/common/lib/proto-utils');

const save = (name, lines) => writeFileSync(`test/histories/${name}.json`, lines.join('\n') + '\n');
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
  save(name, ['{"events": [', oneToALine(events), ']}']);
}

async function recordEnded(name, starting) {
  const run = await starting;
  await run.result();
  await record(name, workflowOf(run));
}

test.concurrent('a deploy, its release, a rollback and a destroy', async () => {
  const release = { name: 'app', namespace: 'recorded-release' };
  await setPodRules(release.namespace, [{ match: '^sync', files: { '/app.conf': 'captured' } }]);
  const conf = configMap('conf', { conf: { captured: { step: 'sync', path: '/app.conf' } } });
  const input = (image, ...more) =>
    plan(release.namespace, [
      step('sync', [deployment('sync')], { temporary: true, capture: { from: 'sync', paths: ['/app.conf'] } }),
      step('migrate', [job('migrate')], { run: 'once' }),
      step('web', [conf, deployment('web', { image }), ...more], { needs: ['sync', 'migrate'] }),
      step('farewell', [job('farewell')], { onDestroy: true }),
    ]);
  await recordEnded('success', client.startDeploy(input('app:1')));
  await client.deploy(input('app:2', configMap('extra')));
  const secrets = (await list('Secret', release.namespace)).map(({ metadata, ...secret }) => {
    const { name, namespace, labels, annotations } = metadata;
    return { ...secret, metadata: { name, namespace, labels, annotations } };
  });
  save('release', ['[', oneToALine(secrets), ']']);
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

test.concurrent('a wait for approval', async () => {
  const run = await client.startDeploy(plan(unique(), [step('app', [configMap('app')], { approval: true })]));
  await stepIn(run, 'app', 'approval');
  await eventually(async () => expect((await workflowOf(run).describe()).raw.pendingActivities).toHaveLength(1));
  await record('approval', workflowOf(run));
  await run.cancel();
});
