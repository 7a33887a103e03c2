import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { refOf } from '../../../src/protocol/objects.js';
import {
  claim,
  cli,
  client,
  configMap,
  eventually,
  folderWith,
  get,
  kube,
  launch,
  launchCli,
  list,
  names,
  plan,
  ref,
  secret,
  setPodRules,
  statefulSet,
  step,
  unique,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { install } from '../operator/support.js';
import { customKind } from '../readiness/support.js';

beforeAll(useOwnPrograms);

function sourceOf(namespace, files, values?) {
  const input = plan(namespace, [{ name: 'web', chart: { name: 'chart', values } }]);
  return { files: [join(folderWith({ 'plan.json': input, ...chartOf(files) }), 'plan.json')] };
}

test.concurrent("a chart leaves alone the cluster's own copy of its CRD, and adopts no newer one", async () => {
  const [namespace, { definition }] = [unique(), customKind()];
  const [v1] = definition.spec.versions;
  await install([
    {
      ...definition,
      spec: {
        ...definition.spec,
        versions: [
          { ...v1, name: 'v2' },
          { ...v1, storage: false },
        ],
      },
    },
  ]);
  const before = await kube.get(refOf(definition));
  const source = sourceOf(namespace, { 'crds/a.yaml': definition, 'templates/a.yaml': configMap('a') });
  for (const adopt of [false, true]) await client.deploy(source, { adopt });
  await client.destroy({ name: 'app', namespace }, { alsoDelete: ['crds'] });
  expect(await kube.get(refOf(definition))).toMatchObject({ spec: before.spec, metadata: { generation: 1 } });
});

test.concurrent("a chart's password stays for as long as its claim does", async () => {
  const namespace = unique();
  const source = sourceOf(namespace, {
    'templates/a.yaml': secret('db', { password: '{{ randAlphaNum 16 }}' }),
    'templates/b.yaml': claim('data'),
  });
  const [release, password] = [
    { name: 'app', namespace },
    async () => (await get('Secret', namespace, 'db')).data.password,
  ];
  await client.deploy(source);
  const first = await password();
  expect((await client.destroy(release)).kept).toContain(`Secret ${namespace}/db`);
  await client.deploy(source);
  expect(await password()).toBe(first);
  await client.destroy(release, { alsoDelete: ['claims'] });
  expect(await names('Secret', namespace)).toEqual([]);
});

test.concurrent("a chart's password stays with a StatefulSet that is kept for its claims' sake", async () => {
  const namespace = unique();
  const spec = {
    persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim('data').spec }],
  };
  await client.deploy(plan(namespace, [step('other', [configMap('other')])]));
  const files = {
    'templates/a.yaml': secret('db', { password: '{{ randAlphaNum 16 }}' }),
    'templates/b.yaml': statefulSet('db', { spec }),
  };
  await client.deploy(sourceOf(namespace, files));
  const { kept } = await client.rollback({ name: 'app', namespace });
  expect(kept.toSorted()).toEqual([`Secret ${namespace}/db`, `StatefulSet ${namespace}/db`]);
});

test.concurrent('a value that a chart puts inside a longer secret is masked alone too', async () => {
  const namespace = unique();
  const files = {
    'templates/a.yaml': secret('db', { dsn: 'app/{{ .Values.pw }}@db', url: 'amqp://app:from-the-chart@mq' }),
    'templates/b.yaml': configMap('conf', { host: '{{ .Values.host }}' }),
    'templates/NOTES.txt': '{{ .Values.pw }} from-the-chart {{ .Values.host }}',
  };
  await client.deploy(sourceOf(namespace, files, { pw: 'correct-horse', host: 'db.example.com' }));
  expect(await (await client.charts()).notes({ name: 'app', namespace })).toEqual([
    { step: 'web', text: '*** *** db.example.com' },
  ]);
});

test.concurrent(
  'an import keeps integers apart from floats, and objects in their namespace where the record is in another',
  async () => {
    const [home, namespace] = [unique(), unique()];
    const data = { value: '{{ .Values.id }} {{ .Values.size }} {{ .Release.Namespace }}' };
    const cwd = folderWith({ ...chartOf({ 'templates/a.yaml': configMap('a', data) }), 'v.yaml': 'size: 3000000' });
    await launch(
      'helm',
      ['install', 'web', 'chart', '-n', namespace, '--create-namespace', '-f', 'v.yaml', '--set', 'id=4200017'],
      { cwd },
    ).ended;
    const [
      {
        metadata: { name, labels },
        ...record
      },
    ] = await list('Secret', namespace);
    await setPodRules(home, []);
    await kube.create({ ...record, metadata: { name, labels, namespace: home } });
    await kube.delete(ref('Secret', namespace, name));

    await cli(['import', 'web', '-n', home], { cwd });
    expect(await cli(['deploy', 'web.plan.yaml', '--adopt', '--retire-helm'], { cwd })).toMatchObject({ code: 0 });
    expect((await get('ConfigMap', namespace, 'a')).data.value).toBe(`4200017 3e+06 ${namespace}`);
    expect([await names('ConfigMap', home), await names('Secret', home)]).toEqual([[], []]);
  },
);

test.concurrent.each(['SIGINT', 'SIGTERM', 'SIGHUP'])(
  '%s while Helm renders leaves no values on disk',
  async (signal) => {
    const { files } = sourceOf(
      unique(),
      { 'templates/a.yaml': '{{ range until 2000 }}{{ $_ := bcrypt "slow" }}{{ end }}' },
      { password: 'hunter22' },
    );
    const TMPDIR = folderWith();
    const diff = launchCli(['diff', ...files], { env: { TMPDIR } });
    await eventually(() => expect(readdirSync(TMPDIR, { recursive: true }).join()).toContain('kubeconfig'));
    await diff.kill(signal);
    expect([diff.child.signalCode, readdirSync(TMPDIR)]).toEqual([signal, []]);
  },
);
