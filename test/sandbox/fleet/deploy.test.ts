import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import {
  client,
  commit,
  configMap,
  eventually,
  failureOf,
  folderWith,
  get,
  git,
  job,
  list,
  plan,
  secret,
  statefulSet,
  step,
  temporal,
  writeFiles,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { encrypted, useSops } from '../input/sops.js';
import { fleetWith, planWith } from './support.js';

beforeAll(() => useOwnPrograms().then(useSops));

test.concurrent(
  'parameters are kept until they are unset, and the environment and the target go over them',
  async () => {
    const { must, refuses, dataIn, status, first } = fleetWith({
      releases: [{ name: 'web', source: 'plan.json', environments: { prod: { params: { size: 3 } } } }],
      targets: { us: { params: { size: 5, undeclared: 'x' } } },
    });
    await must('deploy web --env dev --set tag=v2');
    await must('deploy web --env dev --set size=2');
    expect(await dataIn('dev')).toEqual({ text: 'one', tag: 'v2', size: 'size 2' });
    await must('promote web --env prod');
    expect([await dataIn('eu'), await dataIn('us')]).toMatchObject([{ tag: 'v2', size: 'size 3' }, { size: 'size 5' }]);
    expect(await refuses('deploy web --env prod --set size=9')).toContain('the Fleet sets "size" for environment prod');
    expect(await refuses('deploy web --env dev --set tga=1')).toContain('"tga" was set but is not declared');
    await must('deploy web --env dev --unset tag');
    expect((await status('--env dev')).releases).toMatchObject([
      {
        name: 'web',
        environment: 'dev',
        target: 'dev',
        version: { commit: first },
        revision: 3,
        health: 'ready',
        drift: false,
        waiting: null,
      },
    ]);
    expect(await dataIn('dev')).toMatchObject({ tag: 'v1', size: 'size 2' });
  },
);

test.concurrent(
  'a commit that changes no object becomes the version, runs no Job, and a repeat does nothing',
  async () => {
    const always = step('always', [job('always')], { run: 'always' });
    const { folder, must, status, namespace } = fleetWith({ files: { 'plan.json': planWith('one', [always]) } });
    await must('deploy web --env dev');
    const before = await list('Job', namespace('dev'));
    const second = commit(folder, { README: 'words' });
    await must('deploy web --env dev');
    await must('deploy web --env dev');
    expect((await status('--env dev')).releases).toMatchObject([{ version: { commit: second }, revision: 2 }]);
    expect(await list('Job', namespace('dev'))).toEqual(before);
  },
);

test.concurrent(
  'a secret parameter is neither kept nor promoted, and is in no history, summary or status',
  async () => {
    const login = step('login', [secret('login', { password: '${params.password}' })]);
    const { name, must, refuses, namespace, status } = fleetWith({
      releases: [{ name: 'web', source: 'plan.json', environments: { prod: { values: ['prod.yaml'] } } }],
      files: {
        'plan.json': planWith('one', [login], { password: { secret: true, default: 'unset' } }),
        'prod.yaml': encrypted('prod.yaml', 'password: prod-password'),
      },
    });
    const passwordIn = async (target) => atob((await get('Secret', namespace(target), 'login')).data.password);
    await must('deploy web --env dev --set password=dev-password');
    expect(await refuses('deploy web --env dev --set tag=v2')).toContain(
      '"password" is secret, so the value that was given earlier',
    );
    await must('promote web --env prod');
    expect([await passwordIn('dev'), await passwordIn('eu')]).toEqual(['dev-password', 'prod-password']);
    const histories = await Promise.all(
      ['dev', 'prod'].map((env) => temporal.workflow.getHandle(`rollout.${name}.${env}.web`).fetchHistory()),
    );
    const payloads = JSON.stringify(histories, (key, value) =>
      key === 'data' && typeof value === 'string' ? atob(value) : value,
    );
    expect(payloads).toContain('StoredInput');
    const summaries = await Promise.all(
      ['dev', 'eu'].map((target) => get('ConfigMap', namespace(target), 'falsework.web')),
    );
    expect(payloads + JSON.stringify([summaries, await status()])).not.toMatch(/(dev|prod)-password/);
  },
);

test.concurrent("a chart's parameters are its values, and a kustomization needs no Plan", async () => {
  const template =
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata: {values: {{ toJson .Values | quote }} }';
  const { must, dataIn, status } = fleetWith({
    releases: [
      {
        name: 'shop',
        chart: { name: './chart', values: { image: { name: 'shop' } } },
        environments: { prod: { values: ['prod.yaml'] } },
      },
      { name: 'plain', kustomize: 'plain' },
    ],
    files: {
      ...chartOf({ 'templates/all.yaml': template }),
      'prod.yaml': 'image: {policy: Never}\nport: "80"',
      'plain/kustomization.yaml': { resources: ['plain.json'] },
      'plain/plain.json': configMap('plain'),
    },
  });
  await must('deploy shop --env dev --set image.tag=v2 --set replicas=2 --set db.password=dev-password');
  await must('deploy plain --env dev');
  await must('promote --all --env prod');
  expect(JSON.parse((await dataIn('us', 'shop')).values)).toEqual({
    image: { name: 'shop', tag: 'v2', policy: 'Never' },
    replicas: 2,
    port: '80',
  });
  expect(await dataIn('us', 'plain')).toEqual({ key: 'value' });
  expect((await status('--release sh* --target dev')).releases.map(({ version }) => version.params)).toEqual([
    { 'image.tag': 'v2', replicas: 2 },
  ]);
});

test.concurrent(
  'a newer Rollout takes the place of one that has not begun to write, and waits for one that has',
  async () => {
    const { open, dataIn } = fleetWith({ eu: { approval: true, bake: '1h' } });
    const fleet = await open();
    const start = async (params) => (await fleet.startDeploy(['web'], { env: 'prod', params })).rollouts[0].run;
    const stateOf = async (run) => (await run.progress()).waves[0].state;
    const first = await start({ tag: 'v2' });
    await eventually(async () => expect(await stateOf(first)).toBe('approval'));
    const second = await start({ size: 2 });
    expect((await failureOf(first.result())).progress.phase).toBe('superseded');
    await second.approve('first');
    await eventually(async () => expect(await stateOf(second)).toBe('baking'));
    expect(await dataIn('eu')).toMatchObject({ tag: 'v2', size: 'size 2' });

    const third = await start({ size: 3 });
    await eventually(async () => expect((await third.progress()).phase).toBe('queued'));
    await fleet.startDeploy(['web'], { env: 'dev' }).then(({ rollouts }) => rollouts[0].run.result());
    expect([await stateOf(second), (await third.progress()).phase]).toEqual(['baking', 'queued']);
    await (await fleet.startRollback('web', { env: 'prod' })).result().catch(() => undefined);
    expect([await dataIn('eu'), (await third.progress()).phase]).toEqual([undefined, 'cancelled']);
  },
);

test.concurrent.each([
  ['whole', []],
  ['shallow', ['--depth=1']],
])('ten jobs with %s clones that deploy at once end on the newest commit', async (_, depth) => {
  const { folder, run, refuses, must, dataIn, status } = fleetWith();
  const clones = Array.from({ length: 10 }, (_, at) => {
    commit(folder, { 'plan.json': planWith(`text ${at}`) }, { minutesLater: at + 1 });
    const clone = folderWith();
    git(clone, 'clone', '--quiet', ...depth, `file://${folder}`, '.');
    return clone;
  });
  const results = await Promise.all(
    [3, 9, 0, 7, 1, 8, 4, 6, 2, 5].map((at) => run('deploy web --env dev', { cwd: clones[at] })),
  );
  expect(results[1]).toMatchObject({ ...results[1], code: 0 });
  expect((await dataIn('dev')).text).toBe('text 9');
  expect((await status('--env dev')).releases[0].version.commit).toBe(git(folder, 'rev-parse', 'HEAD'));
  expect(await refuses('deploy web --env dev', { cwd: clones[4] })).toMatch(
    /comes before \w+, which runs there.*--allow-older/,
  );
  await must('deploy web --env dev --allow-older', { cwd: clones[4] });
  expect((await dataIn('dev')).text).toBe('text 4');
});

test.concurrent(
  'a rollback goes back a version, last wave first, and holds until a new version or a flag',
  async () => {
    const { folder, must, refuses, dataIn, namespace } = fleetWith();
    await must('deploy web --env prod');
    expect(await refuses('rollback web --env prod')).toContain('no earlier version');
    await must('deploy web --env prod --set tag=bad');
    commit(folder, { README: 'words' });
    await must('deploy web --env prod');
    await must('rollback web --env prod --note why');
    expect([(await dataIn('eu')).tag, (await dataIn('us')).tag]).toEqual(['v1', 'v1']);
    const history = JSON.parse(await must('history web --env prod -o json'));
    expect(history.slice(-2)).toMatchObject([
      { target: 'us', rollbackTo: 1, note: 'why' },
      { target: 'eu', rollbackTo: 1 },
    ]);
    expect(await refuses('deploy web --env prod --set tag=bad')).toContain('was rolled back there');
    await must('deploy web --env prod');
    expect((await dataIn('eu')).tag).toBe('v1');
    await must('deploy web --env prod --set tag=bad --allow-rolled-back');

    await client.rollback({ name: 'web', namespace: namespace('us') });
    expect(await refuses('deploy web --env prod --set tag=bad')).toContain('was rolled back there');
    await must('rollback web --env prod');
    expect([(await dataIn('eu')).tag, (await dataIn('us')).tag]).toEqual(['v1', 'v1']);
  },
);

test.concurrent('a diff of every release is one comment that fits, with a summary first', async () => {
  const large = (name) =>
    plan(undefined, [
      step(
        'all',
        Array.from({ length: 8 }, (_, at) => configMap(`${name}-${at}`, { text: 'line\n'.repeat(400) })),
      ),
    ]);
  const names = Array.from({ length: 12 }, (_, at) => `r${at}`);
  const { run, must, dataIn } = fleetWith({
    releases: [
      { name: 'web', source: 'plan.json' },
      { name: 'broken', source: 'broken.json' },
      ...names.map((name) => ({ name, source: `${name}.json` })),
    ],
    files: {
      ...Object.fromEntries(names.map((name) => [`${name}.json`, large(name)])),
      'broken.json': plan(undefined, [step('a', [configMap('a')], { needs: ['b'] })]),
    },
  });
  await must('deploy web --env prod');
  const { code, stdout } = await run('diff --all --env prod -o markdown');
  expect([code, stdout.length < 65_536]).toEqual([2, true]);
  expect(stdout).toMatch(
    /^## Deploy to prod: 12 of 14 releases would change\n\n.*\n.*\n\| `broken` .*refused[^]*\| `r11` \| 2 \| 8 to create[^]*### `r11`/,
  );
  expect((await run('deploy --all --env dev')).stderr).toMatch(/broken.json:\d+:\d+: .*no step is named "b"/);
  expect(await dataIn('dev')).toBeUndefined();
});

test.concurrent('a saved diff of a release deploys that version, and commands reach a step and a target', async () => {
  const gated = step('gated', [configMap('gated')], { approval: true });
  const { folder, first, resource, must, refuses, status, dataIn } = fleetWith({
    files: { 'plan.json': planWith('one', [gated]) },
  });
  const saved = join(folderWith(), 'saved.json');
  await must(`diff web --env dev --set tag=v2 --out ${saved}`);
  const deploying = must(`deploy ${saved}`);
  await eventually(async () => expect((await status('--env dev')).releases[0].waiting).toBe('approval'));
  expect(await must('approve web gated --env dev')).toContain('dev: Approved');
  await deploying;
  expect((await status('--env dev')).releases[0].version).toEqual({ commit: first, params: { tag: 'v2' } });
  expect(await must('render web --env prod --target us')).toMatch(/^---\n# target: us/);
  expect(await refuses('logs web --env prod')).toContain('choose it with --target, from eu, us');
  expect(await must('history web --env dev --diff 1')).toContain('ConfigMap');

  writeFiles(folder, { 'fleet.yaml': { ...resource, spec: { ...resource.spec, releases: [] } } });
  expect(await must('status')).toContain('the Fleet no longer lists it there; to remove it: falsework destroy web -n ');
  await must('destroy web --env dev --yes');
  expect([await dataIn('dev'), (await status()).unlisted]).toEqual([undefined, []]);
});

test.concurrent('a parameter that ends up in a Secret alone is hidden, and does not travel', async () => {
  const login = step('login', [secret('login', { url: 'db://${params.account}@db', tag: '${params.tag}' })]);
  const { folder, resource, must, refuses, namespace, status } = fleetWith({
    files: { 'plan.json': planWith('one', [login], { account: { default: 'none' } }) },
  });
  await must('deploy web --env dev --set account=dev-account --set tag=v2.0.1');
  expect(await refuses('promote web --env prod')).toContain(
    '"account" ends up in a Secret, so its value in dev is not promoted',
  );
  const releases = [
    { name: 'web', source: 'plan.json', environments: { prod: { params: { account: 'prod-account' } } } },
  ];
  writeFiles(folder, { 'fleet.yaml': { ...resource, spec: { ...resource.spec, releases } } });
  await must('promote web --env prod');
  expect(atob((await get('Secret', namespace('eu'), 'login')).data.url)).toBe('db://prod-account@db');
  expect((await status()).releases.map(({ version, isBehind }) => [version.params, isBehind])).toEqual([
    [{ account: '***', tag: 'v2.0.1' }, undefined],
    ...Array(2).fill([{ tag: 'v2.0.1' }, undefined]),
  ]);
});

test.concurrent(
  "a rollback leaves a hotfix alone, holds an environment's bad values, and ends at the first version",
  async () => {
    const { folder, resource, must, refuses, dataIn, namespace } = fleetWith();
    await must('deploy web --env dev');
    await must('promote web --env prod');
    const releases = [{ name: 'web', source: 'plan.json', environments: { prod: { params: { size: 0 } } } }];
    commit(folder, { 'fleet.yaml': { ...resource, spec: { ...resource.spec, releases } } });
    await must('promote web --env prod');
    await client.deploy(planWith('hotfix'), { name: 'web', namespace: namespace('us') });
    expect(await must('rollback web --env prod --dry-run')).toMatch(
      /eu +would return to revision 1\nus +would stay: revision 3 .* outside the Fleet/,
    );
    expect(await must('rollback web --env prod')).toContain('left alone: us');
    expect([await dataIn('eu'), await dataIn('us')]).toMatchObject([{ size: 'size 1' }, { text: 'hotfix' }]);
    expect(await refuses('promote web --env prod')).toContain('was rolled back there');
    expect(await refuses('rollback web --env prod')).toContain('no earlier version');
    expect(await refuses('deploy web')).toContain('name the environment with --env');
  },
);

test.concurrent('a rollback of a scale-in is not taken for done while claims are in its way', async () => {
  const claims = [
    {
      metadata: { name: 'data' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    },
  ];
  const db = step('db', [statefulSet('db', { spec: { replicas: '${params.size}', volumeClaimTemplates: claims } })], {
    members: {},
  });
  const { must, run, namespace } = fleetWith({ files: { 'plan.json': planWith('one', [db]) } });
  await must('deploy web --env dev --set size=2');
  await must('deploy web --env dev --set size=1');
  expect(await run('rollback web --env dev')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--delete claims'),
  });
  await must('rollback web --env dev --delete claims');
  expect((await get('StatefulSet', namespace('dev'), 'db')).spec.replicas).toBe(2);
});
