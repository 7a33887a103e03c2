import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import {
  cli,
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  fileWith,
  folderWith,
  get,
  job,
  names,
  observe,
  plan,
  setPodRules,
  statefulSet,
  step,
  unique,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';

beforeAll(useOwnPrograms);

const gate = step('gate', [job('gate')], { temporary: true, run: 'beforeUpdate' });

function gated(namespace, { image = 'app:1', conf = '1', beside = 'app:1', more = [] } = {}) {
  const container = { envFrom: [{ configMapRef: { name: 'conf' } }] };
  return plan(namespace, [
    gate,
    step('conf', [configMap('conf', { conf })], { needs: ['gate'] }),
    step('db', [deployment('db', { image, container }), ...more], { needs: ['conf'], timeout: '1h' }),
    step('beside', [deployment('beside', { image: beside })]),
  ]);
}

/** Installs the Plan. `timesAsked()` counts the gate's Jobs. */
async function installed() {
  const namespace = unique();
  const observer = await observe(namespace, ['Job']);
  await client.deploy(gated(namespace));
  const timesAsked = async () => (await observer.events()).filter(({ type }) => type === 'ADDED').length;
  return { namespace, release: { name: 'app', namespace }, timesAsked };
}

const shut = (namespace, ...rules) =>
  setPodRules(namespace, [{ match: '^gate', fail: 'exit', logs: 'not now' }, ...rules]);
const imageOf = async (namespace) => (await get('Deployment', namespace, 'db')).spec.template.spec.containers[0].image;

test.concurrent('a gate is asked only when a running workload behind it is updated', async () => {
  const { namespace, release, timesAsked } = await installed();
  expect(await client.deploy(gated(namespace))).toMatchObject({ changed: false });
  const others = { beside: 'app:2', more: [deployment('new')] };
  await client.deploy(gated(namespace, others));
  expect(await timesAsked()).toBe(0);

  const { steps } = await client.deploy(gated(namespace, { ...others, conf: '2' }), { dryRun: true });
  expect(steps[0].changes).toMatchObject([{ action: 'create', object: `Job ${namespace}/gate` }]);
  await client.deploy(gated(namespace, { ...others, conf: '2' }));
  await client.deploy(gated(namespace, { ...others, conf: '2', image: 'app:2' }));
  expect(await client.rollback(release)).not.toHaveProperty('notUndone');
  expect([await timesAsked(), await names('Job', namespace)]).toEqual([3, []]);
});

test.concurrent('a shut gate lets nothing behind it change, and the history says why it was skipped', async () => {
  const { namespace, release } = await installed();
  await shut(namespace);
  const file = fileWith(gated(namespace, { image: 'app:2', conf: '2' }));
  const refused = await cli(['deploy', file, '--rollback-on-failure']);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/--skip-gates REASON.*not now/s) });
  expect([await imageOf(namespace), (await get('ConfigMap', namespace, 'conf')).data]).toEqual([
    'app:1',
    { conf: '1' },
  ]);

  expect(await cli(['deploy', file, '--skip-gates', ' '])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('must give a reason'),
  });
  expect(await cli(['deploy', file, '--skip-gates', 'ships the fix'])).toMatchObject({ code: 0 });
  expect(await imageOf(namespace)).toBe('app:2');
  expect((await cli(['history', 'app', '-n', namespace])).stdout).toContain('gates skipped: ships the fix');

  expect((await failureOf(client.rollback(release))).message).toContain('not now');
  expect(await cli(['rollback', 'app', '1', '-n', namespace, '--skip-gates', 'worse'])).toMatchObject({ code: 0 });
  expect(await imageOf(namespace)).toBe('app:1');
});

test.concurrent('a workload with no ready pod is mended without asking', async () => {
  const { namespace, timesAsked } = await installed();
  await shut(namespace, { match: '^db', image: ':1$', fail: 'never-ready' });
  await eventually(async () => expect((await get('Deployment', namespace, 'db')).status.readyReplicas).toBeUndefined());
  await client.deploy(gated(namespace, { image: 'app:2' }));
  expect(await timesAsked()).toBe(0);
});

test.concurrent('a gate is asked for a chart that is yet to be rendered, and on request', async () => {
  const namespace = unique();
  const from = { apiVersion: 'v1', kind: 'ConfigMap', name: 'conf' };
  const chart = chartOf({ 'templates/db.yaml': deployment('db', { image: 'app:{{ .Values.tag }}' }) });
  const source = (tag) => {
    const steps = [
      step('conf', [configMap('conf', { tag })], { outputs: { tag: { from, value: 'self.data.tag' } } }),
      gate,
      { name: 'db', needs: ['gate'], chart: { name: 'chart', values: { tag: '${steps.conf.tag}' } } },
    ];
    return { files: [join(folderWith({ 'plan.json': plan(namespace, steps), ...chart }), 'plan.json')] };
  };
  await client.deploy(source('1'));
  await shut(namespace);
  expect(await client.deploy(source('1'))).toMatchObject({ changed: false });
  expect((await failureOf(client.deploy(source('1'), { rerun: ['gate'] }))).message).toContain('not now');
  expect((await failureOf(client.deploy(source('2')))).message).toContain('not now');
  expect(await imageOf(namespace)).toBe('app:1');
});

test.concurrent('a gate is asked before a running workload is deleted, or gives way to another kind', async () => {
  const { namespace } = await installed();
  await shut(namespace);
  const instead = (change) => {
    const input = gated(namespace);
    Object.assign(input.spec.steps[2], change);
    return input;
  };
  for (const change of [
    { objects: [statefulSet('db')], replace: true },
    { objects: [deployment('renamed')] },
    { objects: [deployment('renamed')], name: 'renamed' },
  ])
    expect((await failureOf(client.deploy(instead(change)))).message).toContain('not now');
  expect(await names('Deployment', namespace)).toEqual(['beside', 'db']);
});

test.concurrent('a rollback to a revision from before a gate asks it', async () => {
  const namespace = unique();
  const release = { name: 'app', namespace };
  await client.deploy(plan(namespace, [step('db', [deployment('db')])]));
  await client.deploy(gated(namespace, { image: 'app:2' }));
  await shut(namespace);
  expect((await failureOf(client.rollback(release))).message).toContain('not now');
  expect(await imageOf(namespace)).toBe('app:2');
  await setPodRules(namespace, []);
  await client.rollback(release, { revision: 1 });
  expect([await imageOf(namespace), await names('Job', namespace)]).toEqual(['app:1', []]);
});

test.concurrent('a ConfigMap that opts out restarts none of its readers, nor does its opting out', async () => {
  const namespace = unique();
  const optedOut = { annotations: { 'falsework.dev/restart-on-config': 'false' } };
  const envFrom = ['quiet', 'loud'].map((name) => ({ configMapRef: { name } }));
  const input = (quiet, loud, metadata) =>
    plan(namespace, [
      step('a', [
        configMap('quiet', { quiet }, metadata),
        configMap('loud', { loud }),
        deployment('a', { container: { envFrom } }),
      ]),
      step('unordered', [deployment('b', { container: { envFrom: envFrom.slice(0, 1) } })]),
    ]);
  await client.deploy(input('1', '1', {}));
  await client.deploy(input('1', '1', optedOut));
  expect(await client.deploy(input('2', '1', optedOut))).toEqual({ revision: 3, changed: true, outputs: {} });
  expect(await names('ReplicaSet', namespace)).toHaveLength(2);
  await client.deploy(input('2', '2', optedOut));
  expect(await names('ReplicaSet', namespace)).toHaveLength(3);
});
