import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { buildRelease } from '../../released/build.js';
import { jsonFields } from '../../released/json-fields.js';
import { OPEN_RUNS, stallingCaptures } from '../../released/open-runs.js';
import { fixtureOf, RELEASES } from '../../released/releases.js';
import { client, env, get, launch, launchWorker, names, observe, temporal, unique } from '../../support/index.js';
import { expectTidy } from './support.js';

test.concurrent.each(RELEASES)(
  "today's worker finishes the deploys that the client and worker of %s left open",
  async (release) => {
    const [folder, taskQueue] = [await buildRelease(release), unique('queue')];
    const captures = await stallingCaptures((namespace) => namespace.startsWith('capture'));
    const oldWorker = launch(
      process.execPath,
      [join(folder, 'dist/cli/main.js'), 'worker', '--task-queue', taskQueue],
      {
        env: { KUBECONFIG: captures.kubeconfig },
      },
    );
    await oldWorker.says('Worker ready');
    const { createClient } = await globalThis.importNatively(join(folder, 'dist/index.js'));
    const oldClient = createClient({ kubeconfig: env.KUBECONFIG, address: env.TEMPORAL_ADDRESS, taskQueue });

    const open = await Promise.all(
      Object.entries(OPEN_RUNS).map(async ([point, start]) => {
        const namespace = unique(point);
        const jobs = await observe(namespace, ['Job']);
        return { point, namespace, jobs, ...(await start(oldClient, namespace, captures)) };
      }),
    );
    await oldWorker.kill();
    await launchWorker({ taskQueue });

    await Promise.all(
      open.map(async ({ point, namespace, jobs, run, unblock }) => {
        await unblock();
        const outcomes = point === 'prune' ? ['succeeded', 'succeeded'] : ['succeeded'];
        expect(await run.result()).toMatchObject({ revision: outcomes.length, changed: true });
        await expectTidy(namespace, ...outcomes);
        expect(await names('Deployment', namespace)).toEqual(['web']);
        expect(await names('ConfigMap', namespace)).toEqual(['conf']);
        expect((await get('ConfigMap', namespace, 'conf')).data).toEqual({ conf: 'captured' });
        expect((await jobs.events()).filter(({ type }) => type === 'ADDED')).toHaveLength(1);
        await temporal.workflow.getHandle(`janitor-${run.info.runId}`).result();

        await client.destroy({ name: 'app', namespace });
        expect(await names('Deployment', namespace)).toEqual([]);
      }),
    );
    await oldClient.close();
  },
  240_000,
);

test.concurrent('-o json still prints every field that a release printed', async () => {
  const fields = await jsonFields();
  const released = RELEASES.flatMap((each) =>
    readFileSync(fixtureOf(each, 'json-fields.txt'), 'utf8').trim().split('\n'),
  );
  expect(released.filter((field) => !fields.includes(field))).toEqual([]);
});
