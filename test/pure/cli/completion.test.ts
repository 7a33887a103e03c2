import { execFileSync } from 'node:child_process';
import { expect, test } from '@jest/globals';

const falsework = (...args) => execFileSync(process.execPath, ['dist/cli/main.js', ...args], { encoding: 'utf8' });

/** The last line is the shell's directive: 4 for these words only, and 0 for file names. */
test.each([
  ['dep', ['deploy', ':4']],
  ['deploy --if-b', ['--if-busy', ':4']],
  ['deploy --if-busy ', ['fail', 'wait', 'supersede', ':4']],
  ['deploy pl', [':0']],
  ['deploy plan.yaml --values ', [':0']],
  ['promote --fleet examples/fleet/fleet.yaml --env ', ['dev', 'staging', 'production', ':4']],
  ['deploy --fleet examples/fleet/fleet.yaml --env dev ca', ['cart', ':4']],
  ['diff --fleet examples/fleet/fleet.yaml --env production --target e', ['eu', ':4']],
  ['deploy --fleet examples/fleet/fleet.yaml ca', [':0']],
])('completes "falsework %s"', (line, expected) => {
  const lines = falsework('complete', '--', ...line.split(' '))
    .trim()
    .split('\n');
  expect(lines.map((each) => each.split('\t')[0])).toEqual(expected);
});

test('bash accepts the script, and registers it', () => {
  const input = `${falsework('completion', 'bash')}\ncomplete -p falsework`;
  expect(execFileSync('bash', { input, encoding: 'utf8' })).toMatch(/^complete .*-F \S+ falsework$/m);
});
