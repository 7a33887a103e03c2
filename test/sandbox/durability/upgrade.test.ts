import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import pLimit from 'p-limit';
import { programsOf } from '../../released/build.js';
import { FEATURES, holdUpgrade, POINTS, sourceOf, startInstall, tagged } from '../../released/features.js';
import { jsonFields } from '../../released/json-fields.js';
import { OPEN_ROLLOUTS } from '../../released/open-rollouts.js';
import { OPEN_RUNS, stallingCaptures } from '../../released/open-runs.js';
import { readFixture, RELEASES, releasesWith } from '../../released/releases.js';
import {
  cli,
  client,
  clientOf,
  deployment,
  folderWith,
  get,
  job,
  launchWorker,
  names,
  observe,
  plan,
  secret,
  temporal,
  unique,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { expectTidy } from './support.js';

beforeAll(useOwnPrograms);

const createdIn = (events) => events.filter(({ type }) => type === 'ADDED').map(({ name }) => name);
const hook = (object, events, more = {}) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { 'helm.sh/hook': events, ...more } },
});

// Each of these has a release's own programs leave something behind, and returns the test of what today's make of it.

const openRun = (point) => async (old, captures) => {
  const namespace = unique(point);
  const jobs = await observe(namespace, ['Job']);
  const { run, unblock } = await OPEN_RUNS[point](old.client, namespace, captures);
  return async () => {
    await unblock();
    const outcomes = point === 'prune' ? ['succeeded', 'succeeded'] : ['succeeded'];
    expect(await run.result()).toMatchObject({ revision: outcomes.length, changed: true });
    await expectTidy(namespace, ...outcomes);
    expect(await names('Deployment', namespace)).toEqual(['web']);
    expect(await names('ConfigMap', namespace)).toEqual(['conf']);
    expect((await get('ConfigMap', namespace, 'conf')).data).toEqual({ conf: 'captured' });
    expect(createdIn(await jobs.events())).toHaveLength(1);
    await temporal.workflow.getHandle(`janitor-${run.info.runId}`).result();

    await client.destroy({ name: 'app', namespace });
    expect(await names('Deployment', namespace)).toEqual([]);
  };
};

async function deployedChart(old) {
  const namespace = unique();
  const chart = { name: 'chart', values: { tag: '${params.tag}' } };
  const cwd = folderWith({
    'plan.json': plan(namespace, [{ name: 'web', chart }], { parameters: { tag: { default: '1' } } }),
    ...chartOf({
      'templates/web.yaml': deployment('web', { image: 'app:{{ .Values.tag }}' }),
      'templates/token.yaml': secret('token', { key: '{{ randAlphaNum 20 }}' }),
      'templates/cipher.yaml': hook(secret('cipher', { key: '{{ randAlphaNum 20 }}' }), 'pre-install'),
      'templates/signer.yaml': hook(secret('signer', { key: '{{ randAlphaNum 20 }}' }), 'pre-install,pre-upgrade'),
      'templates/sync.yaml': job('sync-{{ .Release.Revision }}'),
      'templates/migrate.yaml': hook(job('migrate'), 'pre-install,pre-upgrade'),
      'templates/seed.yaml': hook(job('seed'), 'post-install', { 'helm.sh/hook-delete-policy': 'hook-succeeded' }),
    }),
  });
  const deploy = old.launchCli(['deploy', 'plan.json', '--task-queue', old.taskQueue], { cwd });
  expect(await deploy.ended).toMatchObject({ code: 0 });
  return async () => {
    const observer = await observe(namespace, ['Job', 'Deployment', 'Secret']);
    expect(await cli(['deploy', 'plan.json'], { cwd })).toMatchObject({ code: 0 });
    expect((await observer.events()).filter(({ name }) => !name.startsWith('falsework.'))).toEqual([]);

    expect(await cli(['deploy', 'plan.json', '--set', 'tag=2'], { cwd })).toMatchObject({ code: 0 });
    // After 0.1.0, the deploy above changed no object, but recorded the chart as revision 2.
    expect(await names('Job', namespace)).toEqual(['migrate', old.release === 'cb87e90' ? 'sync-3' : 'sync-2']);
  };
}

const openUpgrade =
  ({ feature, point }) =>
  async (old) => {
    const [namespace, { files, jobs, points }] = [unique(feature), FEATURES[feature]];
    const source = sourceOf(files(namespace));
    await (await startInstall(old.client, source, namespace)).result();
    const observer = await observe(namespace, ['Job']);
    const run = await holdUpgrade(old.client, source, namespace, points[point]);
    return async () => {
      await points[point].lift(namespace);
      expect(await run.result()).toMatchObject({ revision: 2, changed: true });
      expect((await get('Deployment', namespace, 'web')).spec.template.spec.containers[0].image).toBe('app:2');
      expect((await get('ConfigMap', namespace, 'conf'))?.data.version ?? 'v2').toBe('v2');
      expect(await client.deploy(source, tagged('2'))).toMatchObject({ changed: false });
      expect(createdIn(await observer.events()).sort()).toEqual(jobs);
      await expectTidy(namespace, 'succeeded', 'succeeded');
    };
  };

const openRollout = (point) => async (old) => {
  const { rollout, finish, versions } = await OPEN_ROLLOUTS[point](old.client);
  return async () => {
    await finish(await clientOf({ taskQueue: old.taskQueue, temporal }).rollouts.get(rollout.name));
    expect(await rollout.versions()).toEqual(versions);
  };
};

const SINCE_FIRST_RELEASE = [
  ...Object.keys(OPEN_RUNS).map((point) => [`a deploy that is open at its ${point} finishes`, openRun(point)]),
  ['a chart is taken on with nothing deleted, changed or rerun', deployedChart],
];
const SINCE_SECOND_RELEASE = [
  ...POINTS.map((at) => [`an upgrade with ${at.feature} that is open at "${at.point}" finishes`, openUpgrade(at)]),
  ...Object.keys(OPEN_ROLLOUTS).map((point) => [`a Rollout that is open at "${point}" goes on`, openRollout(point)]),
];

describe.each(RELEASES)("once today's worker has replaced that of %s", (release) => {
  const isLater = releasesWith('stored').includes(release);
  const cases = [...SINCE_FIRST_RELEASE, ...(isLater ? SINCE_SECOND_RELEASE : [])];
  let old, tests;

  beforeAll(async () => {
    old = { release, ...(await programsOf(release)) };
    const captures = await stallingCaptures((namespace) => namespace.startsWith('capture'));
    const args = ['worker', '--task-queue', old.taskQueue, ...(isLater ? ['--helm'] : [])];
    const worker = old.launchCli(args, { env: { KUBECONFIG: captures.kubeconfig } });
    await worker.says('Worker ready');
    const limit = pLimit(5);
    tests = new Map(await Promise.all(cases.map(async ([title, leave]) => [title, await limit(leave, old, captures)])));
    await worker.kill();
    await launchWorker({ taskQueue: old.taskQueue, args: ['--helm'] });
  }, 600_000);
  afterAll(() => old.client.close());

  test.concurrent.each(cases.map(([title]) => title))('%s', (title) => tests.get(title)());
});

test('-o json still prints every field that a release printed', async () => {
  const fields = await jsonFields();
  const released = RELEASES.flatMap((each) => readFixture(each, 'json-fields.txt').trim().split('\n'));
  expect(released.filter((field) => !fields.includes(field))).toEqual([]);
});
