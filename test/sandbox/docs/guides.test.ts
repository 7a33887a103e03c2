import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { folderWith, launchCli } from '../../support/index.js';
import { runGuide } from './guides.js';

let sandbox;
let env;
beforeAll(async () => {
  sandbox = launchCli(['sandbox', '--clusters', '3']);
  await sandbox.says('export TEMPORAL_UI_URL');
  const exported = sandbox.output.stdout.matchAll(/^export (?!PATH)(\w+)='?([^'\n]*)/gm);
  env = Object.fromEntries([...exported].map(([, name, value]) => [name, value]));
}, 900_000);
afterAll(() => sandbox.kill('SIGTERM'));

/** Pages, each with what it is to print, and how many of its first blocks start the sandbox. Those of one list share a release. */
const GUIDES = [
  [
    ['first-deploy', /at revision 1[^]*shop-production[^]*rollback to 1[^]*PersistentVolumeClaim/, 1],
    [
      'rollouts',
      /Rollout shop is done[^]*It has been undone[^]*web:v1[^]*falsework approve[^]*Rollout shop is done/,
      1,
    ],
  ],
  [['migrating', /replicaCount: 2[^]*adopt[^]*replicas: 3[^]*STATUS: deployed/]],
  [['review', /web:v2[^]*approval[^]*password=\*\*\*[^]*ship v2[^]*approved: announce/]],
  [['stuck', /not ready[^]*It has failed[^]*cancelled[^]*failed[^]*rollback to 1/]],
  [
    [
      'fleets',
      /tag=v2 +behind[^]*production is frozen[^]*Staging is back on v2[^]*Production stays on v1[^]*\ncart +\w{8} tag=v3 +behind: \w{8} tag=v2 +behind: \w{8}\n/,
    ],
  ],
];

test.concurrent.each(GUIDES.map((pages) => [pages.map(([name]) => name).join(', then '), pages]))(
  'a guide runs as it is written: %s',
  async (_names, pages) => {
    for (const [name, expected, from] of pages) {
      const { code, stdout, stderr } = await runGuide(`docs/${name}.md`, { from, env: { ...env, work: folderWith() } });
      expect({ code, stdout, stderr }).toEqual({ code: 0, stdout: expect.stringMatching(expected), stderr });
    }
  },
  1_200_000,
);
