import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import {
  cli,
  client,
  clientOf,
  deployment,
  failureOf,
  folderWith,
  get,
  job,
  kube,
  launch,
  launchWorker,
  names,
  observe,
  plan,
  secret,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { customKind } from '../readiness/support.js';

beforeAll(useOwnPrograms);

function sourceOf(namespace, files, { name = 'web', before = [] } = {}) {
  const chart = { name: 'chart', releaseName: 'web', values: { tag: '${params.tag}' } };
  const input = plan(namespace, [...before, { name, chart, needs: before.map((each) => each.name) }], {
    parameters: { tag: { default: '1' } },
  });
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

test.concurrent('a repeat of a chart with a looked-up password writes nothing, and an upgrade keeps it', async () => {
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

test.concurrent(
  "a chart sees the cluster's capabilities and whether it is an upgrade, and brings its CRDs",
  async () => {
    const namespace = unique();
    const { definition, widget, group } = customKind();
    const seen = {
      upgrade: '{{ .Release.IsUpgrade }}',
      kube: '{{ .Capabilities.KubeVersion.Version }}',
      served: `{{ .Capabilities.APIVersions.Has \`${group}/v1\` }}`,
    };
    const source = sourceOf(namespace, { 'crds/widgets.yaml': definition, 'templates/a.yaml': widget('a', seen) });
    const specOf = async () =>
      (await kube.get({ apiVersion: `${group}/v1`, kind: 'Widget', namespace, name: 'a' })).spec;
    await client.deploy(source);
    expect(await specOf()).toEqual({
      upgrade: 'false',
      kube: (await kube.getPath('/version')).gitVersion,
      served: 'true',
    });
    expect(await client.deploy(source)).toMatchObject({ changed: false });
    await client.deploy(source, { params: { tag: '2' } });
    expect(await specOf()).toMatchObject({ upgrade: 'true', served: 'true' });
  },
);

const madeUp = (name, annotations = {}) => ({
  ...secret(name, { key: '{{ randAlphaNum 20 }}' }),
  metadata: { name, annotations },
});
const dataOf = async (namespace, name) => (await get('Secret', namespace, name)).data;

test.concurrent('what a chart makes up is the same in a repeat, and a renamed step is no new install', async () => {
  const namespace = unique();
  const files = {
    'templates/a.yaml': madeUp('token'),
    'templates/key.yaml': madeUp('signer', { 'helm.sh/hook': 'pre-install,pre-upgrade' }),
    'templates/b.yaml': hook('seed', 'post-install'),
    'templates/NOTES.txt': 'Revision {{ .Release.Revision }} of {{ .Release.Name }}',
  };
  const observer = await observe(namespace, ['Job']);
  await client.deploy(sourceOf(namespace, files));
  const token = await dataOf(namespace, 'token');
  expect(await client.deploy(sourceOf(namespace, files))).toMatchObject({ revision: 1, changed: false });
  await client.deploy(sourceOf(namespace, files, { name: 'renamed' }));
  expect(await dataOf(namespace, 'token')).toEqual(token);
  expect(createdIn(await observer.events())).toEqual(['seed']);
  expect(await (await client.charts()).notes({ name: 'app', namespace })).toEqual([
    { step: 'renamed', text: 'Revision 1 of web' },
  ]);
});

test.concurrent(
  'an install that failed goes on where it stopped, and a reinstall overwrites no kept Secret',
  async () => {
    const namespace = unique();
    const source = sourceOf(namespace, {
      'templates/web.yaml': web,
      'templates/key.yaml': madeUp('cipher', { 'helm.sh/hook': 'pre-install' }),
      'templates/a.yaml': {
        ...hook('prepare', 'pre-install', 'hook-succeeded'),
        spec: job('prepare', { image: 'app:{{ .Values.tag }}' }).spec,
      },
      'templates/b.yaml': hook('seed', 'post-install', 'hook-failed'),
      'templates/c.yaml': hook('backup', 'pre-upgrade'),
      'templates/d.yaml': hook('drain', 'pre-delete'),
      'templates/e.yaml': {
        ...hook('probe', 'pre-install'),
        apiVersion: 'v1',
        kind: 'Pod',
        spec: job('probe').spec.template.spec,
      },
    });
    await setPodRules(namespace, [{ match: '^seed', fail: 'exit' }]);
    const observer = await observe(namespace, ['Job']);
    const pods = await observe(namespace, ['Pod']);
    expect((await failureOf(client.deploy(source))).failure.step).toBe('web.post-install.1');
    expect(await names('Job', namespace)).toEqual([]);
    const cipher = await dataOf(namespace, 'cipher');
    await setPodRules(namespace, []);
    await client.deploy(source, { params: { tag: '2' } });
    expect(createdIn(await observer.events())).toEqual(['prepare', 'seed', 'seed']);
    expect(createdIn(await pods.events()).filter((name) => name === 'probe')).toHaveLength(1);

    const release = { name: 'app', namespace };
    const listed = async (options) =>
      (await client.destroy(release, { dryRun: true, ...options })).steps.map(({ name }) => name);
    expect((await listed({}))[0]).toBe('web.pre-delete.1');
    expect(await listed({ keepObjects: true })).not.toContain('web.pre-delete.1');
    await client.destroy(release, { skipHooks: true });
    await client.deploy(source);
    expect(createdIn(await observer.events()).slice(3)).toEqual(['prepare', 'seed']);
    expect(await dataOf(namespace, 'cipher')).toEqual(cipher);
  },
);

test.concurrent('a saved diff of a chart holds none of its secrets, in any encoding, and deploys', async () => {
  const namespace = unique();
  const source = sourceOf(namespace, {
    'templates/a.yaml': secret('db', { password: 'hunter{{ .Values.tag }}-hunter' }),
  });
  const saved = await client.saveDiff(source);
  expect(saved.source.resource.spec.steps[0].chart).toBeNull();
  expect(JSON.stringify(saved)).not.toContain('hunter');
  expect(await client.deploy(saved)).toMatchObject({ revision: 1 });
});

test.concurrent('a saved diff of a chart that makes up its password deploys', async () => {
  const saved = await client.saveDiff(sourceOf(unique(), { 'templates/a.yaml': madeUp('token') }));
  expect(await client.deploy(saved)).toMatchObject({ revision: 1 });
});

const COPY = `
apiVersion: v1
kind: Secret
metadata: {name: copy}
data: {password: {{ dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "db") | REQUIRED | quote }} }
`;
const database = step('database', [secret('db', { password: { generate: {} } })]);
const copying = (namespace, filter) =>
  sourceOf(namespace, { 'templates/a.yaml': COPY.replace('REQUIRED', filter) }, { before: [database] });

test.concurrent.each(['trim', 'required "no password"'])(
  'a chart sees the password that its needs made (%s)',
  async (filter) => {
    const namespace = unique();
    const source = copying(namespace, filter);
    await client.deploy(source);
    expect(await dataOf(namespace, 'copy')).toEqual(await dataOf(namespace, 'db'));
    expect(await client.deploy(source)).toMatchObject({ revision: 1, changed: false });
  },
);

test.concurrent('the diff of a chart that refuses gives its cause, and promises no later decision', async () => {
  const source = sourceOf(unique(), {
    'templates/web.yaml': web,
    'templates/NOTES.txt': '{{ if .Release.IsUpgrade }}{{ fail "no upgrades" }}{{ end }}',
  });
  await client.deploy(source);
  const { steps, problems } = await client.diff(source, { params: { tag: '2' } });
  expect(problems).toMatchObject([{ message: expect.stringContaining('no upgrades') }]);
  expect(steps.filter(({ unknown }) => unknown)).toEqual([]);
});

test.concurrent(
  'a worker with --no-helm refuses a chart before any write, even one that is rendered late',
  async () => {
    const worker = await launchWorker({ args: ['--no-helm'] });
    const namespace = unique();
    const source = copying(namespace, 'required "no password"');
    await expect(clientOf({ taskQueue: worker.taskQueue }).deploy(source)).rejects.toThrow('started with --no-helm');
    expect(await get('Secret', namespace, 'db')).toBeUndefined();
    await worker.kill();
  },
);

test.concurrent('a Helm release is imported, adopted as an upgrade, tested and retired', async () => {
  const namespace = unique();
  const cwd = folderWith(
    chartOf({
      'templates/web.yaml': web,
      'templates/key.yaml': madeUp('cipher', { 'helm.sh/hook': 'pre-install,pre-upgrade' }),
      'templates/a.yaml': hook('seed', 'post-install'),
      'templates/b.yaml': hook('migrate', 'pre-install,pre-upgrade'),
      'templates/c.yaml': hook('check', 'test'),
      'templates/NOTES.txt':
        '{{ if and .Release.IsUpgrade (not .Values.old) }}{{ fail "give the old password" }}{{ end }}Revision {{ .Release.Revision }}',
    }),
  );
  const helm = (...args) => launch('helm', [...args, '-n', namespace], { cwd }).ended;
  const falsework = (...args) => cli([...args, '-n', namespace], { cwd });
  expect(await helm('install', 'web', 'chart', '--create-namespace', '--set-string', 'tag=7')).toMatchObject({
    code: 0,
  });
  const cipher = await dataOf(namespace, 'cipher');
  const observer = await observe(namespace, ['Job', 'ReplicaSet']);
  const earlier = (await observer.events()).length;

  expect(await falsework('import', 'web')).toMatchObject({ code: 0 });
  const adopt = () => falsework('deploy', 'web.plan.yaml', '--adopt', '--retire-helm');
  expect(await adopt()).toMatchObject({ code: 2, stderr: expect.stringContaining('give the old password') });
  appendFileSync(join(cwd, 'web.values.yaml'), 'old: given\n');
  expect(await adopt()).toMatchObject({ code: 0, stdout: expect.stringContaining('Revision 2') });
  expect(await dataOf(namespace, 'cipher')).toEqual(cipher);
  expect(await falsework('test', 'web')).toMatchObject({ code: 0, stdout: `Job ${namespace}/check: passed\n` });
  expect(createdIn((await observer.events()).slice(earlier))).toEqual(['migrate', 'check']);
  expect(await helm('uninstall', 'web')).toMatchObject({ code: 1, stderr: expect.stringContaining('not found') });
});

test.concurrent(
  'a release that holds hooks as ordinary objects loses none, and reruns none, once they count',
  async () => {
    const namespace = unique();
    const objects = [
      deployment('web'),
      hook('migrate', 'pre-upgrade', 'hook-succeeded'),
      hook('seed', 'post-install'),
      hook('wipe', 'pre-delete'),
    ];
    await client.deploy(plan(namespace, [step('manifests', objects)]));
    const observer = await observe(namespace, ['Job', 'Deployment']);
    const earlier = (await observer.events()).length;
    await client.deploy(
      { files: [folderWith({ 'all.json': { apiVersion: 'v1', kind: 'List', items: objects } })] },
      { name: 'app', namespace },
    );
    expect((await observer.events()).slice(earlier).map(({ type, name }) => `${type} ${name}`)).toEqual([]);
  },
);
