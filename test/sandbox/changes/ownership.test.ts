import { expect, test } from '@jest/globals';
import { findTool } from '../../../src/sandbox/index.js';
import {
  client,
  configMap,
  deployment,
  failureOf,
  folderWith,
  get,
  kube,
  launch,
  names,
  plan,
  ref,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';

async function run(tool, args, input = undefined) {
  const { code, stderr } = await launch(await findTool(tool), args, { input: input && JSON.stringify(input) }).ended;
  expect([code, code && stderr]).toEqual([0, 0]);
}

test.concurrent("refuses someone else's object before any write", async () => {
  const namespace = unique();
  await setPodRules(namespace, []);
  await kube.create(configMap('theirs', { a: '1' }, { namespace }));
  const error = await failureOf(
    client.deploy(
      plan(namespace, [
        step('first', [configMap('ours')]),
        step('second', [configMap('theirs')], { needs: ['first'] }),
      ]),
    ),
  );
  expect(error.name).toBe('InvalidInput');
  expect(error.message).toMatch(/spec.steps\[1\].objects\[0\]: ConfigMap .*theirs: exists already.*--adopt/);
  expect(await names('ConfigMap', namespace)).toEqual(['theirs']);
  expect(await kube.list(ref('Secret', namespace))).toEqual([]);
});

test.concurrent('adopts from kubectl without a restart, and fields dropped later really go', async () => {
  const namespace = unique();
  await setPodRules(namespace, []);
  const web = deployment('web', {
    spec: { replicas: 2 },
    pod: { volumes: [{ name: 'conf', configMap: { name: 'conf' } }] },
  });
  await run('kubectl', ['apply', '-n', namespace, '-f', '-'], {
    apiVersion: 'v1',
    kind: 'List',
    items: [configMap('conf', { a: '1', b: '2' }), web],
  });
  const { spec } = await get('Deployment', namespace, 'web');

  const unscaled = { ...web, spec: { ...web.spec, replicas: undefined } };
  await client.deploy(plan(namespace, [step('app', [configMap('conf', { a: '1', b: '2' }), unscaled])]), {
    adopt: true,
  });
  expect((await get('Deployment', namespace, 'web')).spec).toEqual(spec);
  await client.deploy(plan(namespace, [step('app', [configMap('conf', { a: '1' }), unscaled])]));
  expect((await get('ConfigMap', namespace, 'conf')).data).toEqual({ a: '1' });
});

test.concurrent('adopts from Helm, and warns that Helm could still delete the objects', async () => {
  const namespace = unique();
  const chart = folderWith({
    'Chart.yaml': { apiVersion: 'v2', name: 'old', version: '1.0.0' },
    'templates/conf.yaml': configMap('conf', { a: '1', b: '2' }),
  });
  await run('helm', ['install', 'old', chart, '-n', namespace, '--create-namespace']);
  const input = plan(namespace, [step('app', [configMap('conf', { a: '1' })])]);
  expect((await failureOf(client.deploy(input))).message).toContain('belongs to the Helm release old');
  const { warnings } = await client.deploy(input, { adopt: true });
  expect(warnings[0].message).toContain('"helm uninstall old" would still delete');
  expect((await get('ConfigMap', namespace, 'conf')).data).toEqual({ a: '1' });
});

test.concurrent('hands an object to another release on purpose, so that a Plan can be split', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('all', [deployment('db'), configMap('conf')])], {}, 'whole'));
  const { metadata, spec } = await get('Deployment', namespace, 'db');
  const part = plan(namespace, [step('db', [deployment('db')])], {}, 'part');
  expect((await failureOf(client.deploy(part, { adopt: true }))).message).toContain(`--take-from ${namespace}/whole`);
  await client.deploy(part, { takeFrom: ['whole'] });
  await client.deploy(plan(namespace, [step('all', [configMap('conf')])], {}, 'whole'));
  await client.destroy({ name: 'whole', namespace });
  expect(await get('Deployment', namespace, 'db')).toMatchObject({ metadata: { uid: metadata.uid }, spec });
});

test.concurrent('a destroy that keeps the objects forgets the release, and deletes nothing', async () => {
  const namespace = unique();
  const input = plan(namespace, [step('app', [deployment('web')])]);
  await client.deploy(input);
  expect(await client.destroy({ name: 'app', namespace }, { keepObjects: true })).toEqual({
    found: true,
    deleted: 0,
    kept: [`Deployment ${namespace}/web`],
  });
  expect((await get('Deployment', namespace, 'web')).metadata.labels).toBeUndefined();
  expect(await client.list({ namespace })).toEqual([]);
  expect((await failureOf(client.deploy(input))).message).toContain('belongs to no release');
});

test.concurrent('does not prune a copy that carries our label but is not the object we made', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('app', [configMap('stays'), configMap('copied')])]));
  const { labels } = (await get('ConfigMap', namespace, 'copied')).metadata;
  await kube.delete(ref('ConfigMap', namespace, 'copied'));
  await kube.create(configMap('copied', {}, { namespace, labels }));
  await client.deploy(plan(namespace, [step('app', [configMap('stays')])]));
  expect(await names('ConfigMap', namespace)).toEqual(['copied', 'stays']);
});
