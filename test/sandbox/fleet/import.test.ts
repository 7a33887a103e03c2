import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { run } from '../../../src/programs.js';
import { cli, commit, env, folderWith, get, git, unique } from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';

beforeAll(useOwnPrograms);

const TEMPLATE = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data: {image: {{ toJson .Values.image | quote }}, limit: "{{ .Values.limit }}", user: "{{ .Values.db.user }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData: {password: "{{ .Values.db.password }}", dsn: "{{ .Values.dsn }}"}`;

test('every Helm release becomes part of a Fleet, whose first diff is only the adoption', async () => {
  const [dev, prod] = [unique('dev'), unique('prod')];
  const chart = join(
    folderWith(chartOf({ 'templates/all.yaml': TEMPLATE, 'values.yaml': 'db: {user: app}\ndsn: ""\nlimit: 1' })),
    'chart',
  );
  const install = (name, namespace, ...settings) =>
    run('helm', [
      'install',
      name,
      chart,
      '-n',
      namespace,
      '--create-namespace',
      `--kubeconfig=${env.KUBECONFIG}`,
      ...settings.map((each) => `--set=${each}`),
    ]);
  await install('web', dev, 'image.name=web', 'image.tag=v2', 'db.password=dev-password');
  await install(
    'web',
    prod,
    'image.name=web',
    'image.tag=v1',
    'db.password=prod-password',
    'db.user=shop',
    'dsn=prod-connection',
    'limit=5000000',
    'image.policy=${params.environment}',
  );
  await install('tools', dev, 'image.name=${params.text}');

  const cwd = folderWith();
  const falsework = (...args) => cli(args, { cwd });
  expect(await falsework('import', '--all', '--namespaces', `${dev},${prod}`, '--name', dev)).toMatchObject({
    code: 0,
  });
  const read = (path) => parse(readFileSync(join(cwd, 'releases/web', path), 'utf8'));
  expect(['values.yaml', `values.${dev}.yaml`, `values.${prod}.yaml`].map(read)).toMatchObject([
    { image: { name: 'web' } },
    { image: { tag: 'v2' } },
    { image: { tag: 'v1' }, db: { user: 'shop' } },
  ]);
  commit(cwd);
  expect(git(cwd, 'show', 'HEAD')).not.toMatch(/dev-password|prod-password|prod-connection/);

  for (const [environment, releases] of [
    [dev, ['tools', 'web']],
    [prod, ['web']],
  ]) {
    const diff = JSON.parse((await falsework('diff', '--all', '--adopt', '--env', environment, '-o', 'json')).stdout);
    expect(diff.releases.map(({ name }) => name)).toEqual(releases);
    const changes = diff.releases.flatMap(({ groups }) => groups[0].steps.flatMap((each) => each.changes));
    expect(changes.map(({ action }) => action)).toEqual(releases.flatMap(() => ['adopt', 'adopt']));
    const lines = changes.flatMap(({ diff }) => diff.match(/^[-+].*/gm));
    expect(
      lines.filter((line) => !/^- +(annotations:|labels:|meta.helm.sh|app.kubernetes.io\/managed-by)/.test(line)),
    ).toEqual([]);
    expect(await falsework('deploy', '--all', '--adopt', '--env', environment)).toMatchObject({ code: 0 });
  }
  expect(await falsework('promote', '--all', '--env', prod)).toMatchObject({ code: 0 });
  expect((await get('ConfigMap', prod, 'web')).data.limit).toBe('5000000');
  expect(await falsework('import', '--all', '-n', dev)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('fleet.yaml: exists already'),
  });
});
