import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { buildRelease } from '../../released/build.js';
import { RELEASES } from '../../released/releases.js';
import { cli, deployment, folderWith, job, launch, names, observe, plan, secret, unique } from '../../support/index.js';
import { chartOf, useOwnPrograms } from './programs.js';

beforeAll(useOwnPrograms);

const hook = (object, events, more = {}) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { 'helm.sh/hook': events, ...more } },
});

test.each(RELEASES)(
  'a chart that %s deployed is taken on with nothing deleted, changed or rerun',
  async (release) => {
    const [namespace, taskQueue] = [unique(), unique('queue')];
    const main = join(await buildRelease(release), 'dist/cli/main.js');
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
    const worker = launch(process.execPath, [main, 'worker', '--task-queue', taskQueue]);
    await worker.says('Worker ready');
    expect(
      await launch(process.execPath, [main, 'deploy', 'plan.json', '--task-queue', taskQueue], { cwd }).ended,
    ).toMatchObject({ code: 0 });
    await worker.kill();

    const observer = await observe(namespace, ['Job', 'Deployment', 'Secret']);
    const changes = async () =>
      (await observer.events())
        .filter(({ name }) => !name.startsWith('falsework.'))
        .map(({ type, name }) => `${type} ${name}`);
    const before = await changes();
    expect(await cli(['deploy', 'plan.json'], { cwd })).toMatchObject({ code: 0 });
    expect(await changes()).toEqual(before);

    expect(await cli(['deploy', 'plan.json', '--set', 'tag=2'], { cwd })).toMatchObject({ code: 0 });
    // The deploy above changed no object, but recorded the chart as revision 2.
    expect(await names('Job', namespace)).toEqual(['migrate', 'sync-3']);
  },
  120_000,
);
