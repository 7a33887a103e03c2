import { expect, test } from '@jest/globals';
import { findTool } from '../../../src/sandbox/index.js';
import { cli, folderWith, launch, launchCli } from '../../support/index.js';
import { runGuide } from '../docs/guides.js';

test('the guide runs as it is written, on three clusters', async () => {
  const sandbox = launchCli(['sandbox', '--clusters', '3']);
  await sandbox.says('export TEMPORAL_UI_URL');
  const settings = [...sandbox.output.stdout.matchAll(/^export (?!PATH)(\w+)='?([^'\n]*)/gm)].map(([, name, value]) => [
    name,
    value,
  ]);
  const { code, stdout, stderr } = await runGuide('docs/fleets.md', {
    env: { ...Object.fromEntries(settings), work: folderWith() },
  }).finally(() => sandbox.kill('SIGTERM'));
  expect({ code, stderr }).toEqual({ code: 0, stderr });
  expect(stdout).toMatch(
    /tag=v2 +behind[^]*production is frozen[^]*Staging is back on v2[^]*Production stays on v1[^]*\ncart +\w{8} tag=v3 +behind: \w{8} tag=v2 +behind: \w{8}\n/,
  );
}, 900_000);

test('the demo takes a commit to production, and a bad version back', async () => {
  expect(await cli(['demo', 'fleet'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Production is back on v1, and v2 is held'),
  });
}, 900_000);

test('the example for GitHub Actions passes actionlint', async () => {
  const args = ['-shellcheck=', '-pyflakes=', 'examples/fleet/.github/workflows/falsework.yaml'];
  expect(await launch(await findTool('actionlint'), args).ended).toEqual({ code: 0, stdout: '', stderr: '' });
});
