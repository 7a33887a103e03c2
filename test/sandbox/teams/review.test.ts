import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import {
  cli,
  client,
  clientOf,
  configMap,
  deployment,
  env,
  failureOf,
  fileWith,
  folderWith,
  get,
  job,
  kube,
  launch,
  launchCli,
  plan,
  ref,
  secret,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';

const shop = (namespace, { literal = 'literal-password', container = {} } = {}) =>
  plan(
    namespace,
    [
      step('app', [
        secret('keys', { token: '${params.token}', literal }),
        deployment('web', {
          image: 'app:${params.tag}',
          container: { resources: { requests: { cpu: '0.5' } }, ...container },
        }),
      ]),
    ],
    { parameters: { tag: { default: '1' }, token: { secret: true } } },
  );
const params = { token: 'first-token' };

/** The sandbox's kubeconfig, acting as a user who may only read. */
async function readerOf(name) {
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name } };
  await kube.create({
    ...rbac,
    kind: 'ClusterRole',
    rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }],
  });
  await kube.create({
    ...rbac,
    kind: 'ClusterRoleBinding',
    roleRef: { kind: 'ClusterRole', name },
    subjects: [{ kind: 'User', name }],
  });
  const config = parse(readFileSync(env.KUBECONFIG, 'utf8'));
  for (const { user } of config.users) user.as = name;
  return fileWith(config, 'kubeconfig');
}

test.concurrent('a diff that was saved with read-only credentials is deployed as reviewed, once', async () => {
  const namespace = unique();
  await client.deploy(shop(namespace, { container: { args: ['--old'] } }), { params });
  const cwd = folderWith({ 'plan.yaml': shop(namespace) });
  const settings = ['--set', 'tag=2', '--set', 'token=second-token'];
  const review = await cli(
    [
      'diff',
      'plan.yaml',
      ...settings,
      '--kubeconfig',
      await readerOf(namespace),
      '-o',
      'markdown',
      '--out',
      'saved.json',
    ],
    { cwd },
  );
  expect(review).toMatchObject({ code: 0, stdout: expect.stringContaining('could not check 2 objects') });
  expect(review.stdout).toMatch(/\+ +token: .*\*\*\* \(after\)[^]*- +- "--old"[^]*\+.* image: app:2/);
  expect(review.stdout).not.toMatch(/imagePullPolicy|500m/);
  const saved = readFileSync(join(cwd, 'saved.json'), 'utf8');
  for (const value of ['first-token', 'second-token', 'literal-password']) {
    expect(saved + review.stdout).not.toContain(value);
    expect(saved + review.stdout).not.toContain(btoa(value));
  }

  const deploy = (...flags) => cli(['deploy', 'saved.json', ...flags], { cwd });
  expect(await deploy('--set', 'token=third-token')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('not the value that was reviewed'),
  });
  writeFileSync(join(cwd, 'plan.yaml'), JSON.stringify(shop(namespace, { container: { args: ['--unreviewed'] } })));
  expect(await deploy('--set', 'token=second-token')).toMatchObject({ code: 0 });
  const [container] = (await get('Deployment', namespace, 'web')).spec.template.spec.containers;
  expect([container.image, container.args]).toEqual(['app:2', undefined]);
  expect((await get('Secret', namespace, 'keys')).data).toEqual({
    token: btoa('second-token'),
    literal: btoa('literal-password'),
  });
  expect(await deploy('--set', 'token=second-token')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is now at revision 2'),
  });
});

test.concurrent('drift shows in the status, and outdates a saved diff', async () => {
  const namespace = unique();
  const release = { name: 'app', namespace };
  const objects = [
    configMap('b'),
    deployment('web'),
    secret('keys', { token: '${params.token}' }),
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
  ];
  const input = (value) =>
    plan(namespace, [step('a', [configMap('a', { value, other: 'planned' }), ...objects])], {
      parameters: { token: { secret: true } },
    });
  await client.deploy(await client.saveDiff(input('1'), { params }), { params });
  expect((await client.status(release)).drift).toEqual([]);
  const saved = await client.saveDiff(input('2'), { params });

  await kube.patch(
    ref('ConfigMap', namespace, 'a'),
    'merge',
    { data: { other: 'edited' } },
    { fieldManager: 'someone' },
  );
  expect((await failureOf(client.deploy(saved, { params }))).message).toContain(
    'no longer make the change that was reviewed',
  );
  await kube.delete(ref('ConfigMap', namespace, 'b'));
  const drift = [
    {
      step: 'a',
      object: `ConfigMap ${namespace}/a`,
      state: 'changed',
      fields: ['data.other: "planned" → "edited"'],
      managers: ['someone'],
    },
    { step: 'a', object: `ConfigMap ${namespace}/b`, state: 'deleted', fields: [], managers: [] },
  ];
  expect((await client.status(release)).drift).toEqual(drift);
  expect((await clientOf({ kubeconfig: await readerOf(namespace) }).status(release)).drift).toEqual(drift);
});

test.concurrent('the history says who shipped what, compares revisions, and outlasts a destroy', async () => {
  const namespace = unique();
  const release = { name: 'app', namespace };
  const cwd = folderWith({ 'plan.yaml': shop(namespace) });
  const git = (...args) =>
    launch('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd }).ended;
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Add a Plan']]) await git(...args);
  const commit = (await git('rev-parse', 'HEAD')).stdout.trim();
  const review = await kube.create({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview', metadata: {} });
  const by = review.status.userInfo.username;

  const files = [join(cwd, 'plan.yaml')];
  await cli(['deploy', ...files, '--set', 'token=first-token', '--note', 'the first']);
  writeFileSync(files[0], JSON.stringify(shop(namespace, { literal: 'another-password' })));
  await client.deploy({ files }, { params: { ...params, tag: '2' } });
  expect(await client.rollback(release)).toMatchObject({ revision: 3, rollbackTo: 1 });
  const { stdout } = await cli(['history', 'app', '-n', namespace, '--diff', '1..2']);
  expect(stdout).toMatch(/\+ +literal: .*\*\*\* \(after\)[^]*\+.* image: app:2/);
  expect(stdout).not.toMatch(/password|first-token/);

  await client.destroy(release, { note: 'no longer needed' });
  expect((await cli(['history', 'app', '-n', namespace])).stdout).toMatch(
    new RegExp(
      `${by} +${commit.slice(0, 12)} +tag=1, token=\\*\\*\\*\\s+note: the first[^]*destroyed[^]*no longer needed`,
    ),
  );
  expect(await client.history(release)).toMatchObject([
    { number: 1, by, commit, note: 'the first', params: { tag: '1', token: '***' }, approvals: [] },
    { number: 2, by, commit: `${commit}-dirty`, params: { tag: '2', token: '***' } },
    { number: 3, by, commit, params: { tag: '1' }, destroyed: { by, note: 'no longer needed' } },
  ]);
});

test.concurrent('"logs" and "deploy --logs" follow a migration while it runs, with secrets masked', async () => {
  const namespace = unique();
  const rule = { match: '^migrate', logs: 'connecting with db-password\nadding a column' };
  await setPodRules(namespace, [{ ...rule, hold: true }]);
  const file = fileWith(
    plan(namespace, [
      step('keys', [secret('db', { password: 'db-password' })]),
      step('migrate', [job('migrate')], { needs: ['keys'] }),
    ]),
  );
  const deploying = launchCli(['deploy', file, '--logs']);
  await deploying.says('adding a column');
  const following = launchCli(['logs', 'app', 'migrate', '-n', namespace]);
  await following.says('adding a column');
  await setPodRules(namespace, [rule]);
  const [deployed, followed] = await Promise.all([deploying.ended, following.ended]);
  expect([deployed.code, followed.code]).toEqual([0, 0]);
  expect(followed.stdout).toMatch(/^\[migrate migrate-\w+\/main\] connecting with \*\*\*\n.*adding a column\n$/);
  expect(deployed.stderr).not.toContain('db-password');
});
