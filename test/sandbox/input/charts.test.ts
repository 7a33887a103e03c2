import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import {
  client,
  deployment,
  failureOf,
  folderWith,
  get,
  job,
  kube,
  names,
  observe,
  plan,
  setPodRules,
  unique,
} from '../../support/index.js';
import { customKind } from '../readiness/support.js';
import { chartOf, useOwnPrograms } from './programs.js';

beforeAll(useOwnPrograms);

function sourceOf(namespace, files) {
  const chart = { name: 'chart', values: { tag: '${params.tag}' } };
  const input = plan(namespace, [{ name: 'web', chart }], { parameters: { tag: { default: '1' } } });
  return { files: [join(folderWith({ 'plan.json': input, ...chartOf(files) }), 'plan.json')] };
}

function hook(name, events, policy = 'before-hook-creation') {
  return job(name, { metadata: { annotations: { 'helm.sh/hook': events, 'helm.sh/hook-delete-policy': policy } } });
}

const web = deployment('web', { image: 'app:{{ .Values.tag }}' });
const createdIn = (events) => events.filter(({ type }) => type === 'ADDED').map(({ name }) => name);

const PASSWORD = `
{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
`;

test('a repeat of a chart with a looked-up password writes nothing, and an upgrade keeps it', async () => {
  const namespace = unique();
  const source = sourceOf(namespace, {
    'templates/db.yaml': PASSWORD,
    'templates/web.yaml': web,
    'templates/migrate.yaml': hook('migrate', 'pre-install,pre-upgrade'),
  });
  await client.deploy(source);
  const before = await get('Secret', namespace, 'db');
  const observer = await observe(namespace, ['Deployment', 'Job']);
  expect(await client.deploy(source)).toEqual({ revision: 1, changed: false, outputs: {} });
  expect(await observer.events()).toEqual([]);
  expect(await client.diff(source)).toMatchObject({ changed: false });
  expect(await client.deploy(source, { params: { tag: '2' } })).toMatchObject({ revision: 2 });
  expect(await get('Secret', namespace, 'db')).toEqual(before);
});

test("a chart sees the cluster's capabilities and whether it is an upgrade, and brings its CRDs", async () => {
  const namespace = unique();
  const { definition, widget, group } = customKind();
  const seen = {
    upgrade: '{{ .Release.IsUpgrade }}',
    kube: '{{ .Capabilities.KubeVersion.Version }}',
    served: `{{ .Capabilities.APIVersions.Has \`${group}/v1\` }}`,
  };
  const source = sourceOf(namespace, { 'crds/widgets.yaml': definition, 'templates/a.yaml': widget('a', seen) });
  const specOf = async () => (await kube.get({ apiVersion: `${group}/v1`, kind: 'Widget', namespace, name: 'a' })).spec;
  await client.deploy(source);
  expect(await specOf()).toMatchObject({ upgrade: 'false', kube: (await kube.getPath('/version')).gitVersion });
  await client.deploy(source);
  expect(await specOf()).toMatchObject({ upgrade: 'true', served: 'true' });
});

test("hooks run around the chart's objects, each on its own occasion", async () => {
  const namespace = unique();
  const source = sourceOf(namespace, {
    'templates/web.yaml': web,
    'templates/a.yaml': hook('prepare', 'pre-install'),
    'templates/b.yaml': hook('announce', 'post-install,post-upgrade', 'hook-succeeded'),
    'templates/c.yaml': hook('backup', 'pre-upgrade', 'hook-succeeded'),
    'templates/d.yaml': hook('check', 'test'),
    'templates/e.yaml': hook('drain', 'pre-delete'),
  });
  const observer = await observe(namespace, ['Deployment', 'Job']);
  const { warnings } = await client.deploy(source);
  expect(warnings).toMatchObject([{ message: expect.stringMatching(/pre-delete hook will not run.*Job drain/) }]);
  expect(await client.deploy(source)).toMatchObject({ revision: 1, changed: false });
  await client.deploy(source, { params: { tag: '2' } });
  expect(createdIn(await observer.events())).toEqual(['prepare', 'web', 'announce', 'backup', 'announce']);
  expect(await names('Job', namespace)).toEqual(['prepare']);
});

test('an install that failed is still an install the next time', async () => {
  const namespace = unique();
  const source = sourceOf(namespace, {
    'templates/web.yaml': web,
    'templates/a.yaml': hook('seed', 'post-install', 'hook-succeeded'),
    'templates/b.yaml': hook('backup', 'pre-upgrade'),
  });
  await setPodRules(namespace, [{ match: '^seed', fail: 'exit' }]);
  const observer = await observe(namespace, ['Job']);
  expect((await failureOf(client.deploy(source))).failure.step).toBe('web.post-install.1');
  await setPodRules(namespace, []);
  await client.deploy(source);
  expect(createdIn(await observer.events())).toEqual(['seed', 'seed']);
});
