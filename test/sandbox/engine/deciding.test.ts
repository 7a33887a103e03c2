// Steps that are decided as they start. The law tests combine the features; these are the refusals and the edges.
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  folderWith,
  get,
  job,
  kube,
  names,
  plan,
  ref,
  secret,
  step,
  unique,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';

beforeAll(useOwnPrograms);

const outputOf = (kind, name, value) => ({
  from: { apiVersion: kind === 'Job' ? 'batch/v1' : 'v1', kind, name },
  value,
});
const source = (value, expression = 'self.data.value') =>
  step('source', [configMap('source', { value })], { outputs: { value: outputOf('ConfigMap', 'source', expression) } });
const chartStep = (more = {}) => ({
  name: 'web',
  chart: { name: 'chart', values: { value: '${steps.source.value}' } },
  ...more,
});
const inFiles = (input, files) => ({ files: [join(folderWith({ 'plan.json': input, ...files }), 'plan.json')] });
const valueIn = async (namespace, name) => (await get('ConfigMap', namespace, name))?.data.value;
const showing = { 'templates/conf.yaml': configMap('conf', { value: '{{ .Values.value }}' }) };

test.concurrent(
  "a chart's schema sees an output as the number that it is, and a value that it refused can be corrected",
  async () => {
    const namespace = unique();
    const files = chartOf({
      ...showing,
      'values.schema.json': { properties: { value: { type: 'integer', maximum: 9 } } },
    });
    const deploy = (value) =>
      client.deploy(inFiles(plan(namespace, [source(value, 'int(self.data.value)'), chartStep()]), files));
    await deploy('1');
    expect((await failureOf(deploy('10'))).failure).toMatchObject({
      step: 'web',
      cause: expect.stringMatching(/value.*9/s),
    });
    expect(await valueIn(namespace, 'conf')).toBe('1');
    await deploy('2');
    expect(await valueIn(namespace, 'conf')).toBe('2');
  },
);

test.concurrent(
  'a deletion that only a late rendering shows passes the guards, and an object that it adds is protected',
  async () => {
    const namespace = unique();
    const files = chartOf({ ...showing, 'templates/own.yaml': configMap('of-{{ .Values.value }}') });
    const deploy = (value) =>
      client.deploy(inFiles(plan(namespace, [source(value), chartStep({ protect: true })]), files));
    await deploy('a');
    expect((await failureOf(deploy('b'))).message).toContain('of-a is protected');
    expect([await valueIn(namespace, 'conf'), await names('ConfigMap', namespace)]).toEqual([
      'a',
      ['conf', 'of-a', 'source'],
    ]);
  },
);

test.concurrent("an output may come from its step's own hook, and outlasts that", async () => {
  const namespace = unique();
  const metadata = { annotations: { 'helm.sh/hook': 'post-install', 'helm.sh/hook-delete-policy': 'hook-succeeded' } };
  const files = {
    'db.json': {
      apiVersion: 'v1',
      kind: 'List',
      items: [configMap('db'), job('seed', { metadata, sim: { 'termination-message': 'seeded' } })],
    },
  };
  const db = { name: 'db', files: ['db.json'], outputs: { result: outputOf('Job', 'seed', 'terminationMessage') } };
  const input = inFiles(plan(namespace, [db, step('app', [configMap('app', { value: '${steps.db.result}' })])]), files);
  await client.deploy(input);
  expect(await client.deploy(input)).toMatchObject({ changed: false });
  expect(await valueIn(namespace, 'app')).toBe('seeded');
});

test.concurrent('a fixed value that comes from an output is guarded before anything uses it', async () => {
  const namespace = unique();
  const fixed = [{ name: 'size', value: '${steps.source.value}', reason: 'the disks are formatted' }];
  const deploy = (value, options = {}) =>
    client.deploy(
      plan(namespace, [source(value), step('app', [configMap('app', { value: '${steps.source.value}' })])], { fixed }),
      options,
    );
  await deploy('small');
  expect((await failureOf(deploy('large'))).message).toContain('size cannot change from "small" to "large"');
  expect(await valueIn(namespace, 'app')).toBe('small');
  await deploy('large', { unfix: ['size'] });
  expect(await valueIn(namespace, 'app')).toBe('large');
});

test.concurrent('a saved diff that showed the value of an output is refused once that has another', async () => {
  const namespace = unique();
  const found = { name: 'source', outputs: { value: outputOf('ConfigMap', 'theirs', 'self.data.value') } };
  const inputWith = (key) =>
    plan(namespace, [found, step('app', [configMap('app', { [key]: '${steps.source.value}' })])]);
  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  await kube.create(configMap('theirs', { value: 'reviewed' }, { namespace }));
  await client.deploy(inputWith('first'));
  const saved = await client.saveDiff(inputWith('value'));
  expect(JSON.stringify(saved.diff)).toContain('+  value: reviewed');
  await kube.patch(ref('ConfigMap', namespace, 'theirs'), 'merge', { data: { value: 'unseen' } });
  await expect(client.deploy(saved)).rejects.toThrow('has moved on since the diff was saved');
});

test.concurrent(
  "an output that holds a Secret's value is masked, and outputs past their limit fail the deploy and free the lock",
  async () => {
    const namespace = unique();
    const deploy = (value, outputs) =>
      client.deploy(
        plan(namespace, [step('app', [secret('db', { password: 'swordfish' }), configMap('conf', { value })])], {
          outputs,
        }),
      );
    const output = outputOf('ConfigMap', 'conf', 'self.data.value');
    expect((await deploy('db://app:swordfish@db', { url: output })).outputs).toEqual({ url: 'db://app:***@db' });
    expect((await failureOf(deploy('x'.repeat(800_000), { a: output, b: output, c: output }))).message).toContain(
      'limit of 1 MB',
    );
    expect(await get('Lease', namespace, 'falsework.app')).toBeUndefined();
  },
);

test.concurrent("the diff of an adoption shows the previous tool's fields that it removes", async () => {
  const namespace = unique();
  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  const patched = deployment('web', {
    metadata: { namespace },
    container: { env: [{ name: 'PATCHED', value: 'in' }] },
  });
  await kube.create(patched, { fieldManager: 'helm' });
  const input = plan(namespace, [step('web', [deployment('web')])]);
  expect((await client.diff(input, { adopt: true })).steps[0].changes[0].diff).toMatch(/^-.*name: PATCHED/m);
  await client.deploy(input, { adopt: true });
  expect((await get('Deployment', namespace, 'web')).spec.template.spec.containers[0].env).toBeUndefined();
});

test.concurrent(
  'a hook that is an Argo Workflow holds its step back until it has succeeded, and is made anew each time',
  async () => {
    const namespace = unique();
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    await kube.apply({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'workflows.argoproj.io' },
      spec: {
        group: 'argoproj.io',
        scope: 'Namespaced',
        names: { kind: 'Workflow', plural: 'workflows' },
        versions: [{ name: 'v1alpha1', served: true, storage: true, schema }],
      },
    });
    const kind = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow' };
    const hook = {
      ...kind,
      metadata: { name: 'backup', annotations: { 'argocd.argoproj.io/hook': 'PreSync' } },
      spec: {},
    };
    const place = { ...kind, namespace, name: 'backup' };
    const uids = [];
    for (const [before, value] of [
      [undefined, 'a'],
      ['a', 'b'],
    ]) {
      const files = { 'all.json': { apiVersion: 'v1', kind: 'List', items: [hook, configMap('conf', { value })] } };
      const run = await client.startDeploy(inFiles(plan(namespace, [{ name: 'app', files: ['all.json'] }]), files));
      await eventually(async () => expect([undefined, ...uids]).not.toContain((await kube.get(place))?.metadata.uid));
      await eventually(async () => expect((await run.progress()).steps[0].reason).toContain('Workflow backup'));
      expect(await valueIn(namespace, 'conf')).toBe(before);
      uids.push((await kube.patch(place, 'merge', { status: { phase: 'Succeeded' } })).metadata.uid);
      await run.result();
      expect(await valueIn(namespace, 'conf')).toBe(value);
    }
  },
);
