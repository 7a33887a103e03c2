import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import {
  cli,
  client,
  configMap,
  failureOf,
  fileWith,
  folderWith,
  get,
  secret,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { rolloutOf, version, versioned } from './support.js';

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

/** Target `a` has its own region and version. With a secret, the input is stored, and `a` has its own of that too. */
function regional({ hasSecret }) {
  const steps = [step('where', [configMap('where', { place: '${params.place.region}/${params.place.zone}' })])];
  const keys = hasSecret ? [step('key', [secret('key', { key: '${params.key}' })])] : [];
  const source = versioned([...steps, ...keys], {
    place: { type: 'object' },
    ...(hasSecret && { key: { secret: true } }),
  });
  const params = { version: '7', place: { region: 'own' }, ...(hasSecret && { key: 'own-secret' }) };
  const { resource, namespace, versions } = rolloutOf([{ targets: ['a', 'b'] }], {
    source,
    targets: { a: { params } },
  });
  const inBoth = (read) => Promise.all(['a', 'b'].map((each) => read(namespace(each))));
  const held = async () => ({
    versions: await versions(),
    places: await inBoth(async (each) => (await get('ConfigMap', each, 'where')).data.place),
    ...(hasSecret && { keys: await inBoth(async (each) => atob((await get('Secret', each, 'key')).data.key)) }),
  });
  const given = (tag) => ({
    version: tag,
    place: { region: `r${tag}`, zone: `z${tag}` },
    ...(hasSecret && { key: `secret-${tag}` }),
  });
  const expected = (tag) => ({
    versions: ['7', tag],
    places: [`own/z${tag}`, `r${tag}/z${tag}`],
    ...(hasSecret && { keys: ['own-secret', `secret-${tag}`] }),
  });
  return { resource, held, given, expected };
}

const LATER = {
  Temporal: (input, params) =>
    temporal.workflow.execute('rollout', {
      workflowId: unique(),
      taskQueue: 'falsework',
      args: [{ ...input, options: { params } }],
    }),
  code: (input, params) => client.rollouts.deploy(input.resource, { params }),
};

test.concurrent.each(Object.keys(LATER).flatMap((door) => [false, true].map((hasSecret) => [door, hasSecret])))(
  "what %s gives a prepared input wins over what was given before, and not over a target's own (stored: %s)",
  async (door, hasSecret) => {
    const { resource, held, given, expected } = regional({ hasSecret });
    const { input } = await client.rollouts.prepare(resource, { params: given('1') });
    expect(JSON.stringify(input)).not.toContain('own-secret');
    await LATER[door](input, given('2'));
    expect(await held()).toEqual(expected('2'));
  },
);

test.concurrent("a stored input that does not list a target's own parameters runs, but takes no more", async () => {
  const { resource, held, given, expected } = regional({ hasSecret: true });
  const { input } = await client.rollouts.prepare(resource, { params: given('1') });
  for (const target of input.resource.spec.targets) delete target.ownParams;
  const { input: again } = await client.rollouts.prepare(input.resource);

  const refusal = /spec\.targets\[0\]\.input: .*prepare the Rollout again/;
  for (const each of [input, again]) {
    expect(await byTemporal({ ...each, options: version('2') })).toMatch(refusal);
    for (const options of [version('2'), { values: { version: '2' } }])
      expect((await failureOf(client.rollouts.deploy(each.resource, options))).message).toMatch(refusal);
  }
  await LATER.Temporal(input, {});
  expect(await held()).toEqual(expected('1'));
});

test.concurrent.each([false, true])(
  'a saved diff takes the values that it was made with (secret: %s)',
  async (hasSecret) => {
    const { resource, held, given, expected } = regional({ hasSecret });
    const cwd = folderWith({ 'rollout.yaml': resource, 'one.yaml': given('1'), 'two.yaml': given('2') });
    await cli(['diff', 'rollout.yaml', '--values', 'one.yaml', '--out', 'saved.json'], { cwd });
    expect(readFileSync(join(cwd, 'saved.json'), 'utf8')).not.toMatch(/own-secret|secret-1/);
    const deploy = (values) => cli(['deploy', 'saved.json', '--values', values], { cwd });
    expect(await deploy('two.yaml')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('not the value that was reviewed'),
    });
    expect(await deploy('one.yaml')).toMatchObject({ code: 0 });
    expect(await held()).toEqual(expected('1'));
  },
);

test.concurrent("a saved diff reads only a target's secret again, and is refused if that has changed", async () => {
  const { resource, held, given, expected } = regional({ hasSecret: true });
  const cwd = folderWith({ 'rollout.yaml': JSON.stringify(resource), 'one.yaml': given('1') });
  await cli(['diff', 'rollout.yaml', '--values', 'one.yaml', '--out', 'saved.json'], { cwd });
  const deployWith = (key) => {
    writeFileSync(
      join(cwd, 'rollout.yaml'),
      JSON.stringify(resource).replace('own-secret', key).replace('"7"', '"edited"'),
    );
    return cli(['deploy', 'saved.json', '--set', 'key=secret-1'], { cwd });
  };
  expect((await deployWith('rotated')).stderr).toContain('key is not the value that was reviewed (for a)');
  expect(await deployWith('own-secret')).toMatchObject({ code: 0 });
  expect(await held()).toEqual(expected('1'));
});

test.concurrent('a saved diff merges a secret map from the command and the target again', async () => {
  const login = secret('login', { user: '${params.login.user}', password: '${params.login.password}' });
  const source = versioned([step('login', [login])], { login: { type: 'object', secret: true } });
  const targets = { a: { params: { login: { password: 'own-secret' } } } };
  const { resource, namespace } = rolloutOf([{ targets: ['a'] }], { source, targets });
  const cwd = folderWith({ 'rollout.yaml': resource, 'values.yaml': { login: { user: 'shared-user' } } });
  await cli(['diff', 'rollout.yaml', '--values', 'values.yaml', '--out', 'saved.json'], { cwd });
  expect(await cli(['deploy', 'saved.json', '--values', 'values.yaml'], { cwd })).toMatchObject({ code: 0 });
  expect((await get('Secret', namespace('a'), 'login')).data).toEqual({
    user: btoa('shared-user'),
    password: btoa('own-secret'),
  });
});

test.concurrent('a diff whose secrets could never be given again is not saved', async () => {
  const { resource, given } = regional({ hasSecret: true });
  expect((await failureOf(client.rollouts.saveDiff(resource, { params: given('1') }))).message).toContain(
    'the secret "key" differs between targets',
  );
});
