// What the client gathers, where two features meet.
import { buffer } from 'node:stream/consumers';
import { createGzip } from 'node:zlib';
import { beforeAll, expect, test } from '@jest/globals';
import { pack } from 'tar-stream';
import { credentialsOf } from '../../../src/helm/secrets.js';
import { configMap, deployment, plan, step } from '../../support/objects.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { folderOf, load } from './support.js';

beforeAll(useOwnPrograms);

const planned = (steps, files, { parameters = undefined, params = {} } = {}) =>
  load(folderOf({ 'plan.json': plan('shop', steps, { parameters }), ...files }), ['plan.json'], { params });
const outputs = { host: { from: { apiVersion: 'v1', kind: 'ConfigMap', name: 'db' }, value: 'self.data.key' } };

test('an output of a step that comes out empty is refused', async () => {
  const steps = [
    { name: 'db', chart: { name: 'chart' }, outputs },
    step('app', [configMap('app', { host: '${steps.db.host}' })]),
  ];
  expect((await planned(steps, chartOf({ 'templates/a.yaml': '' }))).problems).toEqual([
    expect.stringContaining('uses an output of step "db", which comes out with no objects'),
  ]);
});

test("a null in a map parameter removes a chart's default", async () => {
  const files = chartOf({
    'values.yaml': 'limits: {cpu: "1", memory: 1Gi}',
    'templates/a.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {{ toJson .Values.limits }}',
  });
  const steps = [{ name: 'web', chart: { name: 'chart', values: { limits: '${params.limits}' } } }];
  const { objects } = await planned(steps, files, {
    parameters: { limits: { type: 'object' } },
    params: { limits: { cpu: null } },
  });
  expect(objects[0].data).toEqual({ memory: '1Gi' });
});

test("an overlay acts on the values of its base's parameters, and a generated Secret can take an output", async () => {
  const files = {
    'base/kustomization.yaml': 'resources: [web.json]',
    'base/web.json': deployment('web', { image: '${params.image}' }),
    'overlay/kustomization.yaml': JSON.stringify({
      resources: ['../base'],
      images: [{ name: 'shop', newName: 'mirror/shop' }],
      secretGenerator: [
        { name: 'db', literals: ['url=db://${steps.db.host}'], options: { disableNameSuffixHash: true } },
      ],
    }),
  };
  const steps = [step('db', [configMap('db')], { outputs }), { name: 'web', kustomize: 'overlay' }];
  const { plan, objects } = await planned(steps, files, { parameters: { image: { default: 'shop:2' } } });
  expect(objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers[0].image).toBe(
    'mirror/shop:2',
  );
  expect(objects.find(({ kind }) => kind === 'Secret').stringData).toEqual({ url: 'db://${steps.db.host}' });
  expect(plan.spec.steps[1].needs).toEqual(['db']);
});

test('modules that multiply are refused at the limit on steps, before the rest is read', async () => {
  const using = (file) => Array.from({ length: 20 }, (_, at) => ({ name: `m${at}`, plan: file }));
  const levels = Array.from({ length: 7 }, (_, at) => [
    `${at}.json`,
    plan('shop', at < 6 ? using(`${at + 1}.json`) : [{ name: 'a', approval: true }]),
  ]);
  expect((await planned(using('0.json'), Object.fromEntries(levels))).problems).toEqual([
    expect.stringContaining('more than 2000 steps'),
  ]);
});

test.each([
  [{ name: 'web/templates/a.yaml', type: 'symlink', linkname: '/etc/hostname' }],
  [{ name: 'web/../a.yaml' }],
])("a chart's archive with the entry %j is refused", async (header) => {
  const archive = pack();
  archive.entry(header, '');
  archive.finalize();
  const files = { 'web.tgz': await buffer(archive.pipe(createGzip())) };
  expect((await planned([{ name: 'web', chart: { name: './web.tgz' } }], files)).problems).toEqual([
    expect.stringContaining('is a link or lies outside it'),
  ]);
});

test("a chart's credentials are known by their names, and the names of Secrets are none", () => {
  const values = {
    auth: { rootPassword: 'a', existingSecret: 'b', usePassword: true },
    users: [{ apiKey: 'c', name: 'd' }],
  };
  expect(credentialsOf({ values, valuesOfFiles: [{ token: 'e', password: '' }] })).toEqual(['a', 'c', 'e']);
});
