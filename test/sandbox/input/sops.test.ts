import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { readParams } from '../../../src/input/values.js';
import { folderOf, load, manifest, planText } from '../../pure/input/support.js';
import { client, configMap, get, plan, temporal, unique } from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { ageKey, encrypted, useSops } from './sops.js';

beforeAll(async () => {
  await useOwnPrograms();
  await useSops();
});

const secretOf = (word) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'db' },
  stringData: { password: word },
});
const plain = (files) => load(folderOf(files), ['.'], { name: 'shop' });
const decoded = (text) => Buffer.from(text, 'base64').toString();

test.each([
  ['a.yaml', [], (text) => text],
  [
    'a.yaml',
    ['--encrypted-regex=^stringData$'],
    (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
  ],
  ['a.json', [], (text) => text],
])('%s, encrypted with %j, is read as it was written', async (name, flags, save) => {
  const { objects } = await plain({ [name]: save(encrypted(name, secretOf('0o7: hunter2'), { flags })) });
  expect(objects).toEqual([secretOf('0o7: hunter2')]);
});

test('a file that the key does not open is refused by name', async () => {
  const { problems } = await plain({ 'a.yaml': encrypted('a.yaml', secretOf('hunter2'), { key: ageKey() }) });
  expect(problems).toEqual([expect.stringMatching(/^a.yaml: is encrypted with SOPS, and cannot be read: sops failed/)]);
});

test("a kustomization's resources and generators are decrypted, but not a file for a ConfigMap", async () => {
  const sealed = encrypted('c.yaml', 'token: three\n');
  const { objects, warnings } = await plain({
    'kustomization.yaml': `
      resources: [a.yaml]
      generatorOptions: {disableNameSuffixHash: true}
      secretGenerator: [{name: made, envs: [b.env], files: [c.yaml, key=d.pem]}]
      configMapGenerator: [{name: kept, files: [e.yaml]}]`,
    'a.yaml': encrypted('a.yaml', secretOf('one')),
    'b.env': encrypted('b.env', 'user=two\n'),
    'c.yaml': sealed,
    'd.pem': encrypted('d.pem', 'four'),
    'e.yaml': sealed,
  });
  const { db, made, kept } = Object.fromEntries(objects.map((object) => [object.metadata.name, object]));
  expect(db).toEqual(secretOf('one'));
  expect(made.data).toEqual({ user: btoa('two'), 'c.yaml': btoa('token: three\n'), key: btoa('four') });
  expect(kept.data).toEqual({ 'e.yaml': sealed });
  expect(warnings).toEqual([expect.stringContaining('holds SOPS ciphertext')]);
});

test("a chart's complaint does not quote a decrypted value", async () => {
  const folder = folderOf({
    'plan.yaml': planText('  steps: [{name: a, chart: {name: chart, valuesFiles: [v.yaml]}}]'),
    'v.yaml': encrypted('v.yaml', 'password: hunter2'),
    ...chartOf({ 'templates/a.yaml': '{{ fail (print "weak: " .Values.password) }}' }),
  });
  expect((await load(folder, ['plan.yaml'])).problems).toEqual([expect.stringContaining('weak: ***')]);
});

test('decrypted values reach the cluster, and neither the history, render nor diff', async () => {
  const namespace = unique();
  const steps = [
    { name: 'own', objects: [configMap('own', { url: 'db://${params.token}@db' })] },
    { name: 'web', chart: { name: 'chart', valuesFiles: ['secrets.yaml'] } },
  ];
  const outputs = { pin: { from: { apiVersion: 'v1', kind: 'ConfigMap', name: 'web' }, value: 'self.data.password' } };
  const folder = folderOf({
    'plan.json': plan(namespace, steps, { parameters: { token: {} }, outputs }),
    'params.yaml': encrypted('params.yaml', 'token: planted-token'),
    'secrets.yaml': encrypted('secrets.yaml', 'password: planted-password'),
    ...chartOf({
      'templates/a.yaml': manifest('web', 'data: {password: {{ .Values.password }} }'),
      'templates/b.yaml': JSON.stringify(secretOf('{{ upper .Values.password }}')),
    }),
  });
  const source = { files: [join(folder, 'plan.json')] };
  const params = await readParams({ values: [join(folder, 'params.yaml')], set: [] });

  const shown = [await client.render(source, { params }), await client.diff(source, { params })];
  const run = await client.startDeploy(source, { params });
  expect((await run.result()).outputs).toEqual({ pin: '***' });
  const history = await temporal.workflow.getHandle(run.info.workflowId).fetchHistory();
  const payloads = JSON.stringify(history).replace(/"data":"([^"]*)"/g, (_, data) => decoded(data));

  expect((await get('ConfigMap', namespace, 'own')).data.url).toBe('db://planted-token@db');
  expect(decoded((await get('Secret', namespace, 'db')).data.password)).toBe('PLANTED-PASSWORD');
  for (const text of shown.map((each) => JSON.stringify(each))) expect(text).toContain('db://***@db');
  expect(payloads).toContain('StoredInput');
  expect(JSON.stringify(shown) + payloads).not.toMatch(/planted/i);
});
