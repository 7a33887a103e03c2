import { randomUUID } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { workerBehind } from '../../durability/crew.js';
import { refusal } from '../../durability/proxy.js';
import { PARTS } from '../../model/operations.js';
import {
  client,
  configMap,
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
  temporal,
  unique,
} from '../../support/index.js';
import { clientOn, expectTidy, heldPlan, waitingFor, workflowOf } from '../durability/support.js';

const version = (namespace, key, ...more) => plan(namespace, [step('app', [configMap('conf', { key }), ...more])]);
const nowhere = (namespace) => ({ service: { name: 'nowhere', namespace } });

test.concurrent('a release whose webhook blocks its own record unlocks, and can be rolled back', async () => {
  const namespace = unique();
  const webhook = {
    name: 'policy.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: nowhere(namespace),
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['secrets'] }],
  };
  const blocker = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: namespace },
    webhooks: [webhook],
  };
  await client.deploy(version(namespace, '1'));
  const waitFor = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'go' }];
  const gate = step('gate', [configMap('gate')], { needs: ['app'], waitFor });
  const run = await client.startDeploy(plan(namespace, [step('app', [configMap('conf'), blocker]), gate]));
  await eventually(() =>
    failureOf(kube.patch(ref('Secret', namespace, 'falsework.app'), 'merge', {}, { dryRun: true })),
  );
  await kube.create(configMap('go', {}, { namespace }));
  expect((await failureOf(run.result())).message).toMatch(/outcome could not be recorded.*policy.example.com/);
  expect(await list('Lease', namespace)).toEqual([]);
  await client.rollback({ name: 'app', namespace });
  await expectTidy(namespace, 'succeeded', 'interrupted', 'succeeded');
});

test.concurrent('a release that has broken its own conversion webhook can be rolled back', async () => {
  const namespace = unique();
  const { spec, ...definition } = PARTS.definition(namespace);
  const [first] = spec.versions;
  const input = (versions, conversion) =>
    plan(namespace, [
      step('app', [{ ...definition, spec: { ...spec, versions, conversion } }, PARTS.thing(namespace)]),
    ]);
  const second = { ...first, name: 'v2', storage: false };
  await client.deploy(input([first, second], { strategy: 'None' }));
  const broken = {
    strategy: 'Webhook',
    webhook: { conversionReviewVersions: ['v1'], clientConfig: nowhere(namespace) },
  };
  await client
    .deploy(
      input(
        [
          { ...first, storage: false },
          { ...second, storage: true },
        ],
        broken,
      ),
      { timeout: '1s' },
    )
    .catch(() => undefined);
  const thing = { apiVersion: `${spec.group}/v2`, kind: 'Thing', name: 'thing', namespace };
  await eventually(() => failureOf(kube.get(thing)));
  const mended = input([first, second], { strategy: 'None' });
  mended.spec.steps[0].objects[1].apiVersion = thing.apiVersion;
  await client.deploy(mended);
  expect(await kube.get(thing)).toBeDefined();
});

test.concurrent(
  'a quota that is full of old revisions blocks neither a rollback nor a deploy that drops them',
  async () => {
    const namespace = unique();
    for (const key of ['1', '2']) await client.deploy(version(namespace, key));
    await kube.create({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'quota', namespace },
      spec: { hard: { secrets: '5' } },
    });
    await eventually(async () =>
      expect((await get('ResourceQuota', namespace, 'quota')).status.used.secrets).toBe('5'),
    );
    expect((await failureOf(client.deploy(version(namespace, '3')))).message).toMatch(
      /exceeded quota.*--keep-revisions/,
    );
    await client.rollback({ name: 'app', namespace });
    await client.deploy(version(namespace, '3'), { keepRevisions: 1 });
    expect((await get('ConfigMap', namespace, 'conf')).data.key).toBe('3');
  },
);

test.concurrent('a deploy waits for its namespace to be deleted, and then creates it anew', async () => {
  const namespace = unique();
  await setPodRules(namespace, []);
  await kube.create(configMap('held', {}, { namespace, finalizers: ['example.com/hold'] }));
  await kube.delete(ref('Namespace', undefined, namespace));
  const run = await client.startDeploy(version(namespace, '1'));
  await eventually(async () => expect((await run.progress()).reason).toMatch(/still being deleted/));
  await kube.patch(ref('ConfigMap', namespace, 'held'), 'merge', { metadata: { finalizers: null } });
  await run.result();
  expect(await names('ConfigMap', namespace)).toEqual(['conf']);
});

test.concurrent('a run that Temporal resets ends with advice, and leaves no lock or helper', async () => {
  const { namespace, input } = await heldPlan();
  const run = await client.startDeploy(input);
  await waitingFor(run, 'web');
  const { events } = await workflowOf(run).fetchHistory();
  const { workflowId, runId } = run.info;
  const reset = await temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId, runId },
    workflowTaskFinishEventId: events.findLast((each) => each.workflowTaskCompletedEventAttributes).eventId,
    requestId: randomUUID(),
  });
  expect((await failureOf(temporal.workflow.getHandle(workflowId, reset.runId).result())).cause.message).toMatch(
    /was reset.*again/,
  );
  await eventually(async () =>
    expect([await list('Lease', namespace), await names('Deployment', namespace)]).toEqual([[], ['web']]),
  );
});

test.concurrent('a huge status message is cut before it reaches the record', async () => {
  const namespace = unique();
  const { spec, ...definition } = PARTS.definition(namespace);
  const open = {
    ...spec.versions[0],
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
  };
  const status = { conditions: [{ type: 'Stalled', status: 'True', message: 'x'.repeat(600_000) }] };
  const input = plan(namespace, [
    step('app', [
      { ...definition, spec: { ...spec, versions: [open] } },
      { ...PARTS.thing(namespace), status },
    ]),
  ]);
  expect((await failureOf(client.deploy(input))).message.length).toBeLessThan(5000);
  expect((await client.history({ name: 'app', namespace }))[0].message).toHaveLength(1000);
});

test.concurrent('refusals and conflicts that never pass end their runs, and free the lock', async () => {
  const [conflicting, unlisted, unread, slow] = [unique(), unique(), unique(), unique()];
  let [isCreated, release] = [false, undefined];
  const held = new Promise((resolve) => (release = resolve));
  const { taskQueue } = await workerBehind(async ({ path, method, isWrite }, forward) => {
    if (path.endsWith(`${conflicting}/configmaps/conf`) && isWrite) return refusal(409);
    if (path.endsWith(`${unlisted}/secrets`) && method === 'GET') return refusal(403);
    if (path.endsWith(`${unread}/configmaps/conf`) && isCreated && method === 'GET') return refusal(403);
    if (path.endsWith(`${unread}/configmaps/conf`) && isWrite) isCreated = true;
    if (path.endsWith(`${slow}/configmaps/conf`)) await held;
    return forward();
  });
  const behind = clientOn(taskQueue);
  const older = await behind.startDeploy(version(slow, 'older'), { ifBusy: 'supersede' });
  await client.deploy(version(slow, 'newer'), { ifBusy: 'supersede' });
  release();
  const [timedOut, { warnings }] = await Promise.all([
    failureOf(behind.deploy(version(conflicting, '1'), { timeout: '1s' })),
    behind.deploy(version(unlisted, '1')),
    failureOf(behind.deploy(version(unread, '1'))),
  ]);
  expect(timedOut.message).toMatch(/timed out after 1s/);
  expect(warnings[0].message).toMatch(/data of old revisions was not deleted/);
  expect((await failureOf(older.result())).name).toBe('Superseded');
  await Promise.all([
    expectTidy(conflicting, 'failed'),
    expectTidy(unlisted, 'succeeded'),
    expectTidy(unread, 'failed'),
    expectTidy(slow, 'succeeded'),
  ]);
});
