import { symlinkSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import { useOwnPrograms } from '../../support/programs.js';
import { folderOf, load, manifest, planText } from './support.js';

beforeAll(useOwnPrograms);

const PLAN = planText(`
  parameters: {v: {secret: true, default: unused}, count: {type: integer, default: 3}, env: {default: live}}
  steps: [{name: a, kustomize: app}]`);
const WEB = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: c, image: 'web:\${params.env}', envFrom: [{secretRef: {name: s}}]}]}}}`;

const rendered = (files, params) => load(folderOf({ 'plan.yaml': PLAN, ...files }), ['plan.yaml'], { params });
const decoded = ({ data, stringData }) => ({
  ...Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()])),
  ...stringData,
});
const SOURCES = `{name: s, literals: ['a=\${params.v}', 'b="<\${params.v}>"'], envs: [e.env], files: [d=d.txt]}`;
const GENERATED = {
  'app/kustomization.yaml': `secretGenerator: [${SOURCES}]\nconfigMapGenerator: [${SOURCES.replace(/e\.env|d\.txt/g, 'own-$&')}]`,
  ...Object.fromEntries(
    ['', 'own-'].flatMap((prefix) => [
      [`app/${prefix}e.env`, '# ${params.v}\r\nc=${params.v}\r\n'],
      [`app/${prefix}d.txt`, '${params.v} $${params.v}'],
    ]),
  ),
};

test.concurrent.each(['plain', '"quoted"', 'a=b: #c', '${params.env}', '0755'])(
  'generators get the value %s as it is',
  async (v) => {
    const { objects, problems } = await rendered(GENERATED, { v });
    expect(problems).toEqual([]);
    const data = { a: v, b: `<${v}>`, c: v, d: `${v} \${params.v}` };
    expect(objects.find(({ kind }) => kind === 'ConfigMap').data).toEqual(data);
    expect(decoded(objects.find(({ kind }) => kind === 'Secret'))).toEqual(data);
  },
);

test.concurrent('generators that share a file each get the value once', async () => {
  const source = '{name: s, envs: [e.env]}';
  const files = {
    'app/kustomization.yaml': `configMapGenerator: [${source}]\nsecretGenerator: [${source}]`,
    'app/e.env': 'a=${params.v}',
  };
  const {
    objects: [configMap, secret],
  } = await rendered(files, { v: 'once' });
  expect([configMap.data, decoded(secret)]).toEqual([{ a: 'once' }, { a: 'once' }]);
});

test.concurrent('a generated name is the one that the value itself would give, in references too', async () => {
  const files = (text) => ({
    'app/kustomization.yaml': `resources: [web.yaml]\nsecretGenerator: [{name: s, literals: ['a=${text}']}]`,
    'app/web.yaml': WEB,
  });
  const [one, two, written] = await Promise.all([
    rendered(files('${params.v}'), { v: 'one' }),
    rendered(files('${params.v}'), { v: 'two' }),
    rendered(files('one')),
  ]);
  expect(one.objects).toEqual(written.objects);
  expect(two.names[0]).not.toBe(one.names[0]);
  expect(two.objects[1].spec.template.spec.containers[0].envFrom).toEqual([{ secretRef: { name: two.names[0] } }]);
});

test.concurrent('parameters set replicas and paths, through bases, links and plugins', async () => {
  const folder = folderOf({
    'plan.yaml': PLAN,
    'app/kustomization.yaml': 'resources: ["../${params.env}"]',
    'far/away/kustomization.yaml':
      'resources: [../base]\ntransformers: [t.yaml]\nreplicas:\n- name: web\n  count: ${params.count}',
    'far/away/t.yaml': '{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: p.yaml}',
    'far/away/p.yaml': '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}',
    'far/base/kustomization.yaml': 'resources: [web.yaml]',
    'far/base/web.yaml': WEB,
  });
  symlinkSync('far/away', `${folder}/live`);
  const { objects, problems } = await load(folder, ['plan.yaml']);
  expect(problems).toEqual([]);
  expect(objects).toMatchObject([
    { spec: { replicas: 3, paused: true, template: { spec: { containers: [{ image: 'web:live' }] } } } },
  ]);
});

test.concurrent.each([
  ['a line break in an env file', GENERATED, { v: 'a\nb=c' }, /^app\/e.env: an env file cannot hold/],
  [
    'a reference to a Secret',
    GENERATED,
    { v: { secretKeyRef: { name: 'a', key: 'b' } } },
    /^app\/kustomization.yaml:1:.*only the worker reads/,
  ],
  [
    'a missing file, by its own path',
    {
      ...GENERATED,
      'app/kustomization.yaml': 'secretGenerator: [{name: s, literals: ["a=${params.v}"], files: [gone]}]',
    },
    { v: 'hunter2' },
    /^(?!.*(falsework-kustomize|hunter2)).*kubectl failed: .*gone/s,
  ],
  [
    'a file outside the folder',
    { 'app/kustomization.yaml': 'secretGenerator: [{name: s, files: [../a]}]', a: '${params.v}' },
    {},
    /is not in or below/,
  ],
  [
    'a password that is a tag',
    { 'app/kustomization.yaml': 'resources: [a.yaml]', 'app/a.yaml': manifest('a', 'data:\n  a: !word') },
    {},
    /^app\/a.yaml:6:6: .*unknown YAML tag/,
  ],
  [
    'an empty manifest',
    { 'app/kustomization.yaml': 'resources: [a.yaml]', 'app/a.yaml': '' },
    {},
    /^app\/a.yaml: is empty/,
  ],
  [
    'a misspelt parameter in a generated Secret',
    { 'app/kustomization.yaml': 'secretGenerator: [{name: s, literals: ["a=${params.typo}"]}]' },
    {},
    /^app\/kustomization.yaml: data.a: holds a placeholder/,
  ],
  [
    'helmCharts, with advice that can be followed',
    { 'app/kustomization.yaml': 'helmCharts: [{name: web}]' },
    {},
    /^app\/kustomization.yaml: helmCharts are not rendered; give each chart a step/,
  ],
])('refuses %s', async (_, files, params, problem) => {
  expect((await rendered(files, params)).problems).toEqual([expect.stringMatching(problem)]);
});
