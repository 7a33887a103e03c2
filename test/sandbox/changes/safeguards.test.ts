import { expect, test } from '@jest/globals';
import {
  claim,
  client,
  configMap,
  deployment,
  failureOf,
  get,
  names,
  plan,
  ref,
  secret,
  statefulSet,
  step,
  stepIn,
  temporal,
  unique,
} from '../../support/index.js';

const namespaceNamed = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
const onClaim = { pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } };
const actionsOf = ({ steps }) =>
  steps.flatMap(({ changes }) => changes.map(({ action, object }) => `${action} ${object.split(' ')[0]}`));

test.concurrent('the preview of a destroy shows a namespace that would go, and all that would go with it', async () => {
  const namespace = unique();
  const release = { name: 'app', namespace };
  await client.deploy(plan(namespace, [step('app', [namespaceNamed(namespace), claim('data')])]));
  await client.destroy(release);
  const preview = (options) => client.destroy(release, { ...options, dryRun: true });
  const whole = await preview({ deleteNamespace: true });
  expect([whole.found, ...actionsOf(whole)]).toEqual([true, 'delete PersistentVolumeClaim', 'delete Namespace']);
  expect(actionsOf(await preview({ alsoDelete: ['namespaces'] }))).toEqual([
    'keep PersistentVolumeClaim',
    'keep Namespace',
  ]);
  expect(actionsOf(await preview({ alsoDelete: ['namespaces', 'claims'] }))).toEqual([
    'delete PersistentVolumeClaim',
    'delete Namespace',
  ]);
});

test.concurrent('a namespace or a claim that is still in use stays, even when its kind may be deleted', async () => {
  const [namespace, other] = [unique(), unique()];
  const input = (...more) => plan(namespace, [step('app', [deployment('db', onClaim), ...more], { namespace: other })]);
  await client.deploy(input(namespaceNamed(other), claim('data')));
  expect((await client.deploy(input(), { alsoDelete: ['namespaces', 'claims'] })).kept).toHaveLength(2);
  expect((await get('PersistentVolumeClaim', other, 'data')).metadata.deletionTimestamp).toBeUndefined();
});

test.concurrent('a resource of another kind does not prune a release that has its name', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('app', [configMap('conf')])]));
  const error = await failureOf(client.deploy({ files: ['examples/curve/file.yaml'] }, { name: 'app', namespace }));
  expect(error.message).toContain('a Plan has this name, and this Curvefs would delete its objects');
});

test.concurrent('a step that asks for approval also asks before its objects are pruned', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('app', [configMap('stays'), configMap('goes')])]));
  const run = await client.startDeploy(plan(namespace, [step('app', [configMap('stays')], { approval: true })]));
  await stepIn(run, 'app', 'approval');
  expect(await names('ConfigMap', namespace)).toEqual(['goes', 'stays']);
  await run.approve();
  await run.result();
  expect(await names('ConfigMap', namespace)).toEqual(['stays']);
});

test.concurrent('a replacement that fails can be rolled back', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('db', [claim('data'), deployment('db', onClaim)])]));
  const broken = step('db', [claim('data'), statefulSet('db', { ...onClaim, image: 'NO GOOD' })], { replace: true });
  expect((await failureOf(client.deploy(plan(namespace, [broken]), { rollbackOnFailure: true }))).message).toContain(
    'Rolled back',
  );
  expect([await names('Deployment', namespace), await names('StatefulSet', namespace)]).toEqual([['db'], []]);
});

test.concurrent(
  'an output keeps what it has in common with a Secret, and a late secret parameter stays out of the options',
  async () => {
    const namespace = unique();
    const input = plan(
      namespace,
      [step('app', [secret('db', { port: '5432', key: '${params.key}' }), configMap('conf', { url: 'db:5432' })])],
      {
        parameters: { key: { secret: true, default: 'first-key' } },
        outputs: { url: { from: ref('ConfigMap', namespace, 'conf'), value: 'self.data.url' } },
      },
    );
    const run = await client.startDeploy(await client.prepare(input), { params: { key: 'second-key' } });
    expect((await run.result()).outputs).toEqual({ url: 'db:5432' });
    expect((await get('Secret', namespace, 'db')).data.key).toBe(btoa('second-key'));
    const [started] = (await temporal.workflow.getHandle(run.info.workflowId).fetchHistory()).events;
    expect(
      started.workflowExecutionStartedEventAttributes.input.payloads
        .map(({ data }) => String(Buffer.from(data)))
        .join(),
    ).not.toContain('second-key');
  },
);
