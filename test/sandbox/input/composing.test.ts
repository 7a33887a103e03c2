import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { workerBehind } from '../../durability/crew.js';
import {
  cli,
  client,
  configMap,
  failureOf,
  folderWith,
  get,
  job,
  kube,
  launchWorker,
  names,
  observe,
  plan,
  ref,
  service,
  step,
  unique,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { clientOn } from '../durability/support.js';

beforeAll(useOwnPrograms);

const platform = { files: ['examples/platform/plan.yaml'] };
const addressOf = (name) => ({
  address: { from: { apiVersion: 'v1', kind: 'Service', name }, value: 'self.spec.clusterIP' },
});
const moduleOf = (steps) => ({ apiVersion: 'falsework.dev/v1', kind: 'Plan', spec: { steps } });

test.concurrent(
  'the platform example outlasts a kill between an output and its use, and lives a whole life',
  async () => {
    const namespace = unique();
    const [orders, api] = [`${namespace}-orders`, `${namespace}-api`];
    const request = (params = {}) => ({ namespace, params: { prefix: namespace, ...params } });
    const diffOf = async (params) => JSON.stringify(await client.diff(platform, request(params)));
    const container = async () => (await get('Deployment', api, 'api-eu')).spec.template.spec.containers[0];
    const address = async () => (await get('Service', orders, 'postgres')).spec.clusterIP;
    expect(await diffOf({})).toContain('(known after deploy)');

    let die;
    const died = new Promise((resolve) => (die = resolve));
    const { taskQueue } = await workerBehind(({ path, isWrite }, forward, { child }) =>
      isWrite && path.endsWith('/api-eu') ? void die(child.kill('SIGKILL')) : forward(),
    );
    const run = await clientOn(taskQueue).startDeploy(platform, request());
    await died;
    await launchWorker({ taskQueue });
    await run.result();
    expect((await container()).env[0].value).toBe(await address());
    const passwords = await Promise.all(
      [orders, `${namespace}-users`].map(async (each) => (await get('Secret', each, 'postgres')).data.password),
    );
    expect([(await get('Secret', api, 'database')).data.PGPASSWORD, new Set(passwords).size]).toEqual([
      passwords[0],
      2,
    ]);
    expect(await client.deploy(platform, request())).toMatchObject({ changed: false });

    const production = { env: 'production', tag: 'v13', regions: '{eu,us}' };
    const diff = await diffOf(production);
    expect([diff.includes(await address()), diff.includes('known after')]).toEqual([true, false]);
    await client.deploy(platform, request(production));
    const budgets = () => kube.list({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', namespace: api });
    expect([await names('Deployment', api), (await budgets()).length]).toEqual([['api-eu', 'api-us'], 1]);

    await kube.delete(ref('Service', orders, 'postgres'));
    await client.rollback({ name: 'platform', namespace });
    expect(await container()).toMatchObject({
      image: expect.stringMatching(/v12/),
      env: [{ value: await address() }, {}],
    });
    expect([await names('Deployment', api), await budgets()]).toEqual([['api-eu'], []]);
    expect((await client.destroy({ name: 'platform', namespace })).kept).toHaveLength(2);
  },
);

test.concurrent("a Job's result outlasts the Job, and moving steps into a module changes nothing", async () => {
  const namespace = unique();
  const steps = [
    step('ask', [job('ask', { sim: { 'termination-message': '42\n' }, spec: { ttlSecondsAfterFinished: 0 } })], {
      outputs: {
        answer: { from: { apiVersion: 'batch/v1', kind: 'Job', name: 'ask' }, value: 'int(terminationMessage)' },
      },
    }),
    step('use', [configMap('use', { answer: '${steps.ask.answer}' })]),
  ];
  await client.deploy(plan(namespace, steps));
  expect((await get('ConfigMap', namespace, 'use')).data).toEqual({ answer: '42' });
  const observer = await observe(namespace, ['ConfigMap', 'Job']);
  await client.deploy(plan(namespace, [{ name: 'moved', plan: moduleOf(steps) }]));
  expect((await observer.events()).filter(({ type, kind }) => type === 'ADDED' || kind === 'ConfigMap')).toEqual([]);
});

test.concurrent(
  "a chart's values follow an output, a repeat changes nothing, and an empty chart is left out",
  async () => {
    const namespace = unique();
    const chart = { name: './chart', values: { host: '${steps.db.address}' } };
    const folder = folderWith({
      'plan.yaml': plan(namespace, [
        step('db', [service('db')], { outputs: addressOf('db') }),
        { name: 'app', chart },
        { name: 'off', chart: { name: './chart' } },
      ]),
      'chart/Chart.yaml': { apiVersion: 'v2', name: 'app', version: '1.0.0' },
      'chart/templates/conf.yaml':
        '{{ with .Values.host }}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: conf}\ndata: {host: {{ b64enc . }} }\n{{ end }}',
    });
    const deploy = () => client.deploy({ files: [`${folder}/plan.yaml`] });
    const expectCurrent = async () =>
      expect(atob((await get('ConfigMap', namespace, 'conf')).data.host)).toBe(
        (await get('Service', namespace, 'db')).spec.clusterIP,
      );
    await deploy();
    await expectCurrent();
    expect(await deploy()).toMatchObject({ changed: false });
    await kube.delete(ref('Service', namespace, 'db'));
    expect(await deploy()).toMatchObject({ changed: true });
    await expectCurrent();
  },
);

test.concurrent("a hand edit of an output's source is not shown as a change to its user", async () => {
  const namespace = unique();
  const outputs = { mode: { from: { apiVersion: 'v1', kind: 'ConfigMap', name: 'db' }, value: 'self.data.mode' } };
  const app = plan(namespace, [
    step('db', [configMap('db', { mode: 'planned' })], { outputs }),
    step('use', [configMap('use', { mode: '${steps.db.mode}' })]),
  ]);
  await client.deploy(app);
  await kube.patch(ref('ConfigMap', namespace, 'db'), 'merge', { data: { mode: 'edited' } });
  const changes = (await client.diff(app)).steps.flatMap((each) => each.changes);
  expect(changes.map(({ diff }) => /^\+\s+mode: (.*)/m.exec(diff)[1])).toEqual(['planned', '(known after deploy)']);
  const { drift } = await client.status({ name: 'app', namespace });
  expect(drift.map(({ step }) => step)).toEqual(['db']);
});

test.concurrent('faults point into the file of the module that has them', async () => {
  const using = (path) => [{ name: 'inner', plan: path }];
  const folder = folderWith({
    'plan.yaml': plan(unique(), using('m/plan.yaml')),
    'm/plan.yaml': moduleOf([{ name: 'a', files: ['a.yaml'] }]),
    'm/a.yaml': { ...configMap('a'), dta: {} },
    'circle.yaml': plan(unique(), using('circle.yaml')),
  });
  expect((await failureOf(client.deploy({ files: [`${folder}/plan.yaml`] }))).message).toMatch(
    /m\/a.yaml:\d+:\d+: .*dta.*unknown field/,
  );
  expect((await failureOf(client.render({ files: [`${folder}/circle.yaml`] }))).message).toMatch(/include each other/);
});

test.concurrent('plain manifests take step settings as flags', async () => {
  const folder = folderWith({ 'job.yaml': job('held', { sim: { hold: 'true' } }) });
  expect(await cli(['deploy', folder, '--name', 'app', '-n', unique(), '--no-wait'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is applied, at revision 1'),
  });
});

test.concurrent(
  "a chart in a module is stored in the cluster, since its values are not for a workflow's history",
  async () => {
    const chart = { name: 'chart', values: { password: 'planted' } };
    const folder = folderWith({
      'plan.json': plan(unique(), [{ name: 'module', plan: moduleOf([{ name: 'web', chart }]) }]),
      ...chartOf({ 'templates/web.yaml': configMap('web', { password: '{{ .Values.password }}' }) }),
    });
    const { input } = await client.input({ files: [join(folder, 'plan.json')] });
    expect(JSON.stringify(input)).toContain('StoredInput');
    expect(JSON.stringify(input)).not.toContain('planted');
  },
);
