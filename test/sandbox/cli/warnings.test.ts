import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { cli, client, configMap, failureOf, fileWith, plan, secret, step, unique } from '../../support/index.js';
import { fleetWith } from '../fleet/support.js';
import { rolloutOf, versioned, waveIn } from '../rollouts/support.js';

// Only the client reads the file, so no run can say this later.
const REPEATS_A_KEY = 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: web }\ndata: { tag: one, tag: two }\n';
const REPEATS_A_VALUE = 'version: one\nversion: two\n';
const SEALED = 'key: ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]\nother: plain\n';
const WARNING = /web.yaml:4:\d+: /;

const warningsOf = ({ stderr }) => stderr.match(/^warning: .*/gm) ?? [];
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

test.concurrent.each(
  Object.entries({
    '--values': () =>
      cli(['diff', fileWith(versioned()), '--name', 'web', '--values', fileWith(REPEATS_A_VALUE, 'values.yaml')]),
    "a Fleet's values": () =>
      fleetWith({
        releases: [{ name: 'web', source: 'web.json', environments: { dev: { values: ['values.yaml'] } } }],
        files: { 'web.json': versioned(), 'values.yaml': REPEATS_A_VALUE },
      }).run('diff web --env dev'),
  }),
)('a key that is repeated in %s is warned of', async (_where, diff) => {
  expect(warningsOf(await diff())).toEqual([expect.stringMatching(/values.yaml:2:1: .*repeated/)]);
});

test.concurrent.each(['diff', 'render', 'deploy'])('%s says once what is amiss in a Rollout itself', async (verb) => {
  const { resource } = rolloutOf([{ targets: ['a'] }], { targets: { a: { params: { version: '7' } } } });
  const file = fileWith(`kind: Rollout\n${stringify(resource)}`, 'rollout.yaml');
  expect(warningsOf(await cli([verb, file, '--values', fileWith({ version: '8' })]))).toEqual([
    expect.stringMatching(/rollout.yaml:\d+:1: .*repeated/),
    expect.stringContaining('every target overrides "version"'),
  ]);
});

test.concurrent("a target's warning is said once, though both its preview and its run have it", async () => {
  const source = versioned([step('more', [configMap('more', { sealed: SEALED })])]);
  const { resource } = rolloutOf([{ targets: ['a'] }], { source });
  expect(warningsOf(await cli(['deploy', fileWith(resource)]))).toEqual([expect.stringContaining('SOPS ciphertext')]);
});

test.concurrent('the undo of a Rollout names every Secret that gets an earlier value back', async () => {
  const { name, resource } = rolloutOf([{ targets: ['a'] }]);
  for (const password of ['first-password', 'second-password']) {
    const source = plan(undefined, [step('keys', [secret('one', { password }), secret('two', { password })])]);
    await client.rollouts.deploy({ ...resource, spec: { ...resource.spec, source } });
  }
  expect(warningsOf(await cli(['rollback', `rollout/${name}`]))).toEqual([
    expect.stringMatching(/ Secret one: gets an earlier value back.* \(for a\)$/),
    expect.stringMatching(/ Secret two: gets an earlier value back.* \(for a\)$/),
  ]);
});

test.concurrent.each(['diff', 'deploy'])('%s gives each place at which one warning holds', async (verb) => {
  const steps = ['one', 'two'].map((name) => step(name, [configMap(name, { sealed: SEALED })]));
  expect(warningsOf(await cli([verb, fileWith(plan(unique(), steps))]))).toEqual([
    expect.stringMatching(/steps\[0\].*SOPS ciphertext/),
    expect.stringMatching(/steps\[1\].*SOPS ciphertext/),
  ]);
});

test.concurrent('a Rollout says that a target has more warnings than it lists', async () => {
  const maps = Array.from({ length: 12 }, (_, index) => configMap(`map-${index}`, { sealed: SEALED }));
  const { resource } = rolloutOf([{ targets: ['a'] }], { source: versioned([step('more', maps)]) });
  const { warnings } = await client.rollouts.deploy(resource);
  expect(warnings.map(({ message }) => message)).toEqual([
    ...Array(10).fill(expect.stringContaining('SOPS ciphertext')),
    expect.stringMatching(/more than a Rollout lists.*\(for a\)/),
  ]);
});

test.concurrent('a warning that many targets have is said once by a diff, and by an undo', async () => {
  const names = ['a', 'b', 'c', 'd', 'e'];
  const { name, resource } = rolloutOf(names.map((each) => ({ targets: [each] })));
  const withPassword = (password) => {
    const endpoints = { apiVersion: 'v1', kind: 'Endpoints', metadata: { name: 'old' } };
    const source = plan(undefined, [step('keys', [secret('one', { password }), endpoints])]);
    return { ...resource, spec: { ...resource.spec, source } };
  };
  const everywhere = (text) => expect.stringMatching(new RegExp(`${text}.* \\(for ${names.join(', ')}\\)$`));
  for (const password of ['first-password', 'second-password']) await client.rollouts.deploy(withPassword(password));

  const changed = withPassword('third-password');
  changed.spec.source.spec.steps[0].objects[1].metadata.name = 'new';
  expect(warningsOf(await cli(['diff', fileWith(changed)]))).toEqual([everywhere('Endpoints new: .*deprecated')]);
  expect(warningsOf(await cli(['rollback', `rollout/${name}`]))).toEqual([everywhere('gets an earlier value back')]);
});
