import { expect, test } from '@jest/globals';
import { cli, client, failureOf, fileWith, get, temporal, unique } from '../../support/index.js';
import { rolloutOf, version } from './support.js';

const own = { params: { version: '7' } };
const REFUSAL = /spec\.targets: every target overrides "version"/;

const byCli = (verb) => async (resource) => {
  const { code, stderr } = await cli([verb, fileWith(resource), '--set', 'version=8']);
  expect(code).toBe(2);
  return stderr;
};

async function byTemporal(input) {
  const running = temporal.workflow.execute('rollout', { workflowId: unique(), taskQueue: 'falsework', args: [input] });
  return (await failureOf(running)).cause.message;
}

test.concurrent.each(
  Object.entries({
    ...Object.fromEntries(['deploy', 'diff', 'render', 'input'].map((verb) => [verb, byCli(verb)])),
    code: async (resource) => (await failureOf(client.rollouts.deploy(resource, version('8')))).message,
    Temporal: (resource) => byTemporal({ resource, options: version('8') }),
  }),
)('%s refuses a parameter that every target overrides', async (_door, refusalOf) => {
  const { resource, namespace } = rolloutOf([{ targets: ['a', 'b'] }], { targets: { a: own, b: own } });
  expect(await refusalOf(resource)).toMatch(REFUSAL);
  expect(await get('Namespace', undefined, namespace('a'))).toBeUndefined();
});

test.concurrent('Temporal refuses another value for a parameter that a prepared input has settled', async () => {
  const { input } = await client.rollouts.prepare(rolloutOf([{ targets: ['a'] }]).resource, version('7'));
  expect(await byTemporal({ ...input, options: version('8') })).toMatch(REFUSAL);
});

test.concurrent.each([
  ['a --set that one target overrides', { a: own }, () => ['--set', 'version=8'], ['7', '8']],
  [
    'values that every target overrides',
    { a: own, b: own },
    () => ['--values', fileWith({ version: '8' })],
    ['7', '7'],
  ],
  ['a --set over values', {}, () => ['--set', 'version=9', '--values', fileWith({ version: '8' })], ['9', '9']],
  ['values that one target overrides', { b: own }, () => ['--values', fileWith({ version: '8' })], ['8', '7']],
])('a Rollout takes %s', async (_what, targets, flags, expected) => {
  const { resource, versions } = rolloutOf([{ targets: ['a', 'b'] }], { targets });
  expect(await cli(['deploy', fileWith(resource), ...flags()])).toMatchObject({ code: 0 });
  expect(await versions()).toEqual(expected);
});
