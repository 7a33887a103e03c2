import { expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  get,
  kube,
  list,
  names,
  plan,
  ref,
  setPodRules,
  step,
  stepIn,
  unique,
  unprobedDeployment,
} from '../../support/index.js';
import { install } from '../operator/support.js';
import { customKind } from './support.js';

const READY = { conditions: [{ type: 'Ready', status: 'True' }] };

test.concurrent(
  'a container without a probe that crashes once its step is ready fails the deploy, which prunes nothing',
  async () => {
    const namespace = unique();
    const web = (image) => step('web', [unprobedDeployment('web', { image })], { grace: '1s' });
    await client.deploy(plan(namespace, [step('old', [configMap('old')])]));
    const last = step('last', [configMap('last')], { needs: ['web'], approval: true });
    const run = await client.startDeploy(plan(namespace, [web('app:1'), last]));
    await stepIn(run, 'last', 'approval');
    await setPodRules(namespace, [{ match: '^web', fail: 'crash', logs: 'no database' }]);
    await eventually(async () =>
      expect((await list('Pod', namespace))[0].status.containerStatuses[0].restartCount).toBeGreaterThan(0),
    );
    await run.approve({ step: 'last' });

    const { failure } = await failureOf(run.result());
    expect(failure).toMatchObject({
      step: 'web',
      cause: expect.stringContaining('does not keep running'),
      logs: ['no database'],
    });
    expect(await names('ConfigMap', namespace)).toContain('old');
  },
);

test.concurrent('a deploy succeeds only once such a container has run for 5 s', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('web', [unprobedDeployment('web')])]));
  const [{ status }] = await list('Pod', namespace);
  const [{ endedAt }] = await client.history({ name: 'app', namespace });
  expect(Date.parse(endedAt) - Date.parse(status.containerStatuses[0].state.running.startedAt)).toBeGreaterThanOrEqual(
    5000,
  );
});

test.concurrent(
  "a custom resource's Ready from before an update counts only after a wait, and with a warning",
  async () => {
    const [namespace, { definition, widget, setStatus }] = [unique(), customKind()];
    await install([definition]);
    const version = (image, metadata = {}) =>
      plan(namespace, [step('db', [{ ...widget('db', { image }), metadata: { name: 'db', ...metadata } }])]);
    const first = await client.startDeploy(version('1'));
    await eventually(() => setStatus(namespace, 'db', READY));
    await first.result();

    expect((await client.deploy(version('1', { labels: { only: 'a-label' } }))).warnings).toBeUndefined();
    expect((await client.deploy(version('2'))).warnings).toEqual([
      { message: expect.stringContaining('has given no sign') },
    ]);
  },
);

test.concurrent(
  'a workload waits for the analysis that it sets off, although its Canary is in another step and unchanged',
  async () => {
    const namespace = unique();
    const { definition, widget } = customKind({ group: 'flagger.app', plural: 'canaries' });
    definition.spec.names.kind = 'Canary';
    await install([definition]);
    const spec = {
      targetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
      analysis: { interval: '5m' },
    };
    const canary = { ...widget('web', spec), kind: 'Canary' };
    const report = (phase) =>
      kube.patch({ ...canary, namespace, name: 'web' }, 'merge', { status: { phase } }, { subresource: 'status' });
    const version = (image) =>
      plan(namespace, [step('web', [deployment('web', { image })]), step('canary', [canary], { needs: ['web'] })]);
    const first = await client.startDeploy(version('app:1'));
    await eventually(() => report('Succeeded'));
    await first.result();

    const second = await client.startDeploy(version('app:2'));
    await stepIn(second, 'web', 'running', /Canary web: its controller has not yet reacted/);
    await report('Failed');
    expect((await failureOf(second.result())).failure).toMatchObject({
      step: 'web',
      object: `Canary ${namespace}/web`,
    });
  },
);

test.concurrent('a release is not rolled out while pods run with configuration that restarted nothing', async () => {
  const namespace = unique();
  const web = deployment('web', { container: { envFrom: [{ configMapRef: { name: 'conf' } }] } });
  const version = (value) => plan(namespace, [step('conf', [configMap('conf', { value })]), step('web', [web])]);
  const status = () => client.status({ name: 'app', namespace });
  expect((await client.deploy(version('1'))).notRolledOut).toBeUndefined();

  const notRolledOut = [expect.stringMatching(/^Deployment .*web: 1 pod started before its configuration changed/)];
  expect(await client.deploy(version('2'))).toMatchObject({ notRolledOut });
  expect(await status()).toMatchObject({ rolledOut: false, notRolledOut });
  // A pod that starts within the second of the change cannot be told from an earlier one.
  await eventually(async () => {
    for (const name of await names('Pod', namespace)) await kube.delete(ref('Pod', namespace, name));
    await eventually(async () => expect((await get('Deployment', namespace, 'web')).status.readyReplicas).toBe(1));
    expect(await status()).toMatchObject({ rolledOut: true, notRolledOut: [] });
  });
});
