import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { cli, client, folderWith, get, secret, step, temporal } from '../../support/index.js';
import { encrypted, useSops } from '../input/sops.js';
import { rolloutOf, version, versioned } from './support.js';

beforeAll(useSops);

const WAVES = [{ targets: ['a'] }, { targets: ['b', 'c'] }];

test.concurrent('a diff takes every format, and render takes one target or all', async () => {
  const { resource, namespace } = rolloutOf(WAVES, { targets: { a: version('own') } });
  const cwd = folderWith({ 'rollout.yaml': resource });
  const output = async (...args) => (await cli(args, { cwd })).stdout;
  const [markdown, summary, all, one] = await Promise.all([
    output('diff', 'rollout.yaml', '-o', 'markdown'),
    output('diff', 'rollout.yaml', '-o', 'summary', '--target', 'b'),
    output('render', 'rollout.yaml'),
    output('render', 'rollout.yaml', '--target', 'a', '-o', 'json'),
  ]);
  expect(markdown.match(/^#.*/gm)).toEqual([
    '### `rollout.yaml`: 3 of 3 targets would change',
    '#### `a`: 1 to create.',
    '#### `b, c`: 1 to create.',
  ]);
  expect(summary).toBe(`== 1 target: b\nweb\n  create  ConfigMap ${namespace('b')}/web\n1 to create.\n`);
  expect(all.match(/^# target: .*/gm)).toEqual(['# target: a', '# target: b', '# target: c']);
  expect(JSON.parse(one).items).toMatchObject([{ metadata: { namespace: namespace('a') }, data: { version: 'own' } }]);
});

test.concurrent('a saved diff holds no secret, and is deployed exactly or not at all', async () => {
  const source = versioned([step('key', [secret('key', { key: '${params.key}' })])], { key: { secret: true } });
  const { resource, release, versions } = rolloutOf(WAVES, { source, targets: { a: version('own') } });
  const cwd = folderWith({ 'rollout.yaml': resource });
  const run = (...args) => cli([...args, '--set', 'key=open-sesame'], { cwd });
  expect((await run('diff', 'rollout.yaml', '--set', 'version=2', '--out', 'saved.json')).stderr).toContain(
    'falsework deploy saved.json --set key=…\n',
  );
  expect(readFileSync(join(cwd, 'saved.json'), 'utf8')).not.toContain('open-sesame');
  expect(await run('deploy', 'saved.json')).toMatchObject({ code: 0 });
  expect(await versions()).toEqual(['own', '2', '2']);

  await run('diff', 'rollout.yaml', '--set', 'version=3', '--out', 'saved.json');
  await client.deploy(source, { ...release('c'), params: { version: 'hotfix', key: 'open-sesame' } });
  expect(await run('deploy', 'saved.json')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/has moved on since the diff was saved.*\(for c\)/),
  });
  expect(await versions()).toEqual(['own', '2', 'hotfix']);
});

test.concurrent(
  'a Rollout may come on standard input, encrypted in part or whole, and its secrets stay out of history',
  async () => {
    const source = versioned([step('key', [secret('key', { key: '${params.key}' })])], { key: { secret: true } });
    for (const flags of [['--encrypted-regex=^params$'], []]) {
      const { name, resource, namespace } = rolloutOf([{ targets: ['a'] }], {
        source,
        targets: { a: { params: { key: 'open-sesame' } } },
      });
      const input = encrypted('rollout.yaml', resource, { flags });
      const { code, stdout, stderr } = await cli(['deploy', '-'], { input });
      expect({ code, stderr }).toMatchObject({ code: 0 });
      expect(atob((await get('Secret', namespace('a'), 'key')).data.key)).toBe('open-sesame');
      const history = JSON.stringify(await temporal.workflow.getHandle(`rollout.${name}`).fetchHistory());
      const payloads = history.replace(/"data":"([^"]*)"/g, (_, data) => atob(data));
      expect(payloads).toContain('StoredInput');
      expect(stdout + stderr + payloads).not.toContain('open-sesame');
    }
  },
);
