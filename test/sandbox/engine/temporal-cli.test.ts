import { expect, test } from '@jest/globals';
import { findTool } from '../../../src/sandbox/index.js';
import {
  cli,
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  fileWith,
  get,
  launch,
  names,
  plan,
  step,
  temporal,
  unique,
} from '../../support/index.js';

async function execute(type, ...inputs) {
  const files = inputs.flatMap((input) => ['--input-file', fileWith(JSON.stringify(input), 'input.json')]);
  const args = ['workflow', 'execute', '--type', type, '--task-queue', 'falsework', '--output', 'json', ...files];
  const { code, stdout } = await launch(await findTool('temporal'), args).ended;
  const report = JSON.parse(stdout);
  return {
    code,
    ...report,
    failure: report.closeEvent.workflowExecutionFailedEventAttributes?.failure ?? report.closeEvent,
  };
}

test.concurrent('deploys what "falsework input" prints, then rolls back and destroys', async () => {
  const namespace = unique();
  const file = fileWith(
    plan(namespace, [step('app', [configMap('conf', { tag: '${params.tag}' })])], { parameters: { tag: {} } }),
  );
  const input = JSON.parse((await cli(['input', file, '--set', 'tag=1'])).stdout);
  expect((await execute('deploy', input)).result).toEqual({ revision: 1, changed: true, outputs: {} });
  await execute('deploy', { resource: input, options: { params: { tag: '2' } } });
  expect((await get('ConfigMap', namespace, 'conf')).data.tag).toBe('2');
  await execute('rollback', { name: 'app', namespace });
  expect((await get('ConfigMap', namespace, 'conf')).data.tag).toBe('1');
  expect((await execute('destroy', { name: 'app', namespace })).result).toMatchObject({ found: true, deleted: 1 });
});

test.concurrent('takes YAML in a string, and fails at once with every problem and its line', async () => {
  const yaml = `apiVersion: falsework.dev/v1
kind: Plan
metadata: {name: app, namespace: ${unique()}}
spec:
  steps:
    - {name: a, needs: [b], approval: true}
    - {name: b, needs: [a], approval: true, timeout: 5}
`;
  const { code, failure } = await execute('deploy', yaml);
  expect([code, failure.applicationFailureInfo.type]).toEqual([1, 'InvalidInput']);
  expect(failure.message).toMatch(/line 7: spec.steps\[1\].timeout: must be a duration[^]*line 6: .*a → b → a/);
});

test.concurrent.each([
  ['no input', [], 'there is no input; paste'],
  ['a second argument', [plan('x', []), { dryRun: true }], 'a workflow takes one argument'],
  ['a misspelt option', [{ resource: plan('x', []), options: { dryrun: true } }], 'did you mean "dryRun"'],
  ["a path on the worker's disk", [plan('x', [{ name: 'a', files: ['/etc/hostname'] }])], 'a worker reads no files'],
  [
    'another cluster',
    [{ resource: plan('x', [step('a', [configMap('a')])]), options: { cluster: 'elsewhere' } }],
    'connected to another cluster',
  ],
])('refuses %s', async (_, args, message) => {
  const { cause } = await failureOf(
    temporal.workflow.execute('deploy', { workflowId: unique(), taskQueue: 'falsework', args }),
  );
  expect([cause.type, cause.message]).toEqual(['InvalidInput', expect.stringContaining(message)]);
});

test.concurrent('a dry run returns the steps, and writes nothing', async () => {
  const namespace = unique();
  const { result } = await execute('deploy', {
    resource: plan(namespace, [step('web', [deployment('web')])]),
    options: { dryRun: true },
  });
  expect(result.steps).toMatchObject([
    {
      name: 'web',
      summary: 'Deployment web',
      changes: [{ action: 'create', object: `Deployment ${namespace}/web` }],
    },
  ]);
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();
});

test.concurrent('the history reads like a log, and a release finds its runs', async () => {
  const namespace = unique();
  const slow = deployment('web', { sim: { 'ready-after': '2s' } });
  const run = await client.startDeploy(
    plan(namespace, [step('sync', [configMap('sync')], { temporary: true }), step('web', [slow], { needs: ['sync'] })]),
  );
  await run.result();
  await failureOf(client.deploy(plan(namespace, [step('web', [deployment('web', { image: 'NO GOOD' })])])));

  const { events } = await temporal.workflow.getHandle(run.info.workflowId).fetchHistory();
  const summaries = events.flatMap(({ userMetadata }) =>
    userMetadata?.summary ? JSON.parse(Buffer.from(userMetadata.summary.data).toString()) : [],
  );
  expect(summaries.filter((summary) => /helper|web:/.test(summary))).toEqual([
    'Create helper sync: ConfigMap sync',
    'Apply web: Deployment web',
    'Wait for web: Deployment web',
    'Delete helpers: ConfigMap sync',
  ]);
  expect(await names('ConfigMap', namespace)).toEqual([]);
  const counted = async (query) => (await temporal.workflow.count(query)).count;
  await eventually(async () => {
    for (const release of [`FalseworkRelease = "${namespace}/app"`, `WorkflowId STARTS_WITH "${namespace}.app."`]) {
      expect([await counted(release), await counted(`${release} AND ExecutionStatus = "Failed"`)]).toEqual([2, 1]);
    }
  });
});
