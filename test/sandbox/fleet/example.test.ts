import { expect, test } from '@jest/globals';
import { findTool } from '../../../src/sandbox/index.js';
import { cli, launch } from '../../support/index.js';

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
