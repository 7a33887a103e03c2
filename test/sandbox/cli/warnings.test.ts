import { expect, test } from '@jest/globals';
import { cli, client, failureOf, fileWith, unique } from '../../support/index.js';
import { fleetWith } from '../fleet/support.js';
import { rolloutOf, waveIn } from '../rollouts/support.js';

// Only the client reads the file, so no run can say this later.
const REPEATS_A_KEY = 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: web }\ndata: { tag: one, tag: two }\n';
const WARNING = /web.yaml:4:\d+: /;

const rolloutWithWarning = (waves) => rolloutOf(waves, { source: fileWith(REPEATS_A_KEY, 'web.yaml') }).resource;

test.concurrent.each(
  Object.entries({
    'a release': () =>
      cli(['deploy', fileWith(REPEATS_A_KEY, 'web.yaml'), '--name', 'web', '-n', unique(), '--detach']),
    'a Rollout': () => cli(['deploy', fileWith(rolloutWithWarning([{ targets: ['a'] }])), '--detach']),
    'a Fleet': () =>
      fleetWith({ releases: [{ name: 'web', source: 'web.yaml' }], files: { 'web.yaml': REPEATS_A_KEY } }).run(
        'deploy --all --env dev --detach',
      ),
  }),
)('a deploy of %s that detaches says what it found in its files', async (_what, deploy) => {
  const { code, stderr } = await deploy();
  expect({ code, warnings: stderr.match(/^warning: .*/gm) }).toEqual({
    code: 0,
    warnings: [expect.stringMatching(WARNING)],
  });
});

test.concurrent('a Rollout that fails keeps the warnings about its files', async () => {
  const run = await client.rollouts.start(rolloutWithWarning([{ targets: ['a'], approval: true }]));
  await waveIn(run, 0, 'approval');
  await run.cancel({ rollback: true });
  const { progress } = await failureOf(run.result());
  expect(run.inputWarnings).toHaveLength(1);
  expect(progress.warnings).toEqual(run.inputWarnings);
});
