import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { run } from '../../../src/programs.js';
import {
  client,
  commit,
  configMap,
  deployment,
  eventually,
  folderWith,
  git,
  plan,
  setPodRules,
  writeFiles,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { fleetWith, planWith } from './support.js';

beforeAll(useOwnPrograms);

const ofFiles = (...files) => plan(undefined, [{ name: 'web', files }]);

test.concurrent(
  "it ships the tested commit of a rebased branch, with today's values, and leaves the checkout alone",
  async () => {
    const { folder, must, dataIn, status } = fleetWith({
      folder: 'deploy/acme',
      releases: [{ name: 'web', source: '../../web/plan.json', environments: { prod: { values: ['prod.yaml'] } } }],
      files: {
        'web/plan.json': planWith('one'),
        'deploy/acme/prod.yaml': 'size: 2',
        '.gitattributes': 'web/* export-ignore',
      },
    });
    git(folder, 'switch', '--quiet', '--create', 'feature');
    const tested = commit(folder, { 'web/plan.json': planWith('tested') });
    await must('deploy web --env dev --set tag=v2');
    git(folder, 'switch', '--quiet', 'main');
    commit(folder, { README: 'words' });
    git(folder, 'rebase', '--quiet', 'main', 'feature');
    writeFiles(folder, { 'web/plan.json': planWith('untested'), 'deploy/acme/prod.yaml': 'size: 7' });
    const checkout = () => [
      git(folder, '--no-optional-locks', 'diff'),
      git(folder, 'reflog'),
      git(folder, 'worktree', 'list'),
      readFileSync(join(folder, '.git/index'), 'hex'),
    ];
    const before = checkout();

    expect(await must('diff web --env prod --promote')).toMatch(/\+ +text: tested/);
    await must('promote web --env prod');
    expect([await dataIn('us'), checkout()]).toEqual([{ text: 'tested', tag: 'v2', size: 'size 7' }, before]);
    expect((await status()).releases.map(({ version }) => version.commit)).toEqual([tested, tested, tested]);
    git(folder, 'checkout', '--quiet', '.');
    await must('deploy web --env dev');
    await must('promote web --env prod');
  },
);

test.concurrent('what has not been tested as a commit is refused', async () => {
  const { folder, must, refuses, namespace, dataIn } = fleetWith({
    files: { 'plan.json': ofFiles('manifests'), 'manifests/web.json': deployment('web'), '.gitignore': 'ignored.json' },
  });
  const refusal = () => refuses('promote web --env prod');
  expect(await refusal()).toContain('dev does not run it');
  expect(await refuses('promote web --env dev')).toContain('dev has no "from"');
  writeFiles(folder, { 'manifests/ignored.json': configMap('web') });
  await must('deploy web --env dev');
  expect(await refusal()).toContain('from a dirty tree');
  rmSync(join(folder, 'manifests/ignored.json'));
  await must('deploy web --env dev --yes');
  expect(await refuses('promote web --env prod --set tag=v2')).toContain('only secret parameters may be given');

  await setPodRules(namespace('dev'), [{ match: '', hold: true }]);
  await eventually(async () =>
    expect(await refuses('diff web --env prod --promote')).toContain('dev is degraded: Deployment'),
  );
  await setPodRules(namespace('dev'), []);
  await client.deploy(planWith('hotfix'), { name: 'web', namespace: namespace('dev'), allowMassPrune: true });
  expect(await refusal()).toContain('was not deployed through the Fleet');
  rmSync(join(folder, '.git'), { recursive: true });
  await must('deploy web --env dev --yes');
  expect(await refusal()).toContain('from outside a git repository');
  expect(await dataIn('eu')).toBeUndefined();
});

test.concurrent('it waits for the bake of every target', async () => {
  const { must, refuses, status } = fleetWith({ dev: { bake: '1h' } });
  await must('deploy web --env dev --detach');
  await eventually(async () => expect((await status('--env dev')).releases[0].rollout.state).toBe('baking'));
  expect(await refuses('promote web --env prod')).toContain('has not finished its bake of 1h');
  await must('cancel web --env dev');
  expect(await refuses('promote web --env prod')).toContain('has not finished its bake of 1h');
});

test.concurrent('a shallow clone is told how to fetch the commit, and that works', async () => {
  const { folder, first, must, refuses, dataIn } = fleetWith();
  await must('deploy web --env dev');
  commit(folder, { 'plan.json': planWith('two') });
  const cwd = folderWith();
  git(cwd, 'clone', '--quiet', '--depth=1', `file://${folder}`, '.');
  const [, command] = /shallow clone lacks commit .* run: git (.*)/.exec(
    await refuses('promote web --env prod', { cwd }),
  );
  expect(command).toBe(`fetch origin ${first}`);
  git(cwd, ...command.split(' '));
  await must('promote web --env prod', { cwd });
  expect((await dataIn('us')).text).toBe('one');
});

test.concurrent('a submodule is read at the commit that was tested, and one that is missing is named', async () => {
  const library = folderWith({ 'web.json': configMap('web', { text: 'tested' }) });
  commit(library);
  const { folder, must, refuses, dataIn } = fleetWith({
    files: { 'plan.json': ofFiles('all'), 'all/own.json': configMap('own') },
  });
  git(folder, 'submodule', '--quiet', 'add', library, 'all/library');
  commit(folder);
  await must('deploy web --env dev');
  commit(join(folder, 'all/library'), { 'web.json': configMap('web', { text: 'untested' }) });
  commit(folder);
  const cwd = folderWith();
  git(cwd, 'clone', '--quiet', folder, '.');
  expect(await refuses('promote web --env prod', { cwd })).toMatch(
    /submodule all\/library lacks commit .*git submodule update/,
  );
  await must('promote web --env prod');
  expect((await dataIn('us')).text).toBe('tested');
});

test.concurrent.each(['absolute', 'relative', 'linked file', 'linked folder', 'base'])(
  'a path that leaves the repository is refused: %s',
  async (how) => {
    const outside = folderWith({
      'web.json': configMap('web'),
      'base/kustomization.yaml': { resources: ['web.json'] },
      'base/web.json': configMap('web'),
    });
    const { folder, must, refuses } = fleetWith({ files: { 'all/own.json': configMap('own') } });
    const up = `../${outside.split('/').at(-1)}`;
    if (how === 'linked file') symlinkSync(join(outside, 'web.json'), join(folder, 'all/web.json'));
    if (how === 'linked folder') symlinkSync(`../${up}/base`, join(folder, 'all/more'));
    commit(folder, {
      'plan.json': ofFiles(
        { absolute: join(outside, 'web.json'), relative: `${up}/web.json`, base: 'overlay' }[how] ?? 'all',
      ),
      'overlay/kustomization.yaml': { resources: [`../${up}/base`] },
    });
    await must('deploy web --env dev');
    expect(await refuses('promote web --env prod')).toContain('leaves the repository');
  },
);

test.concurrent('a chart or a remote base that has changed since it was tested is refused', async () => {
  const served = folderWith();
  const publish = async (text) => {
    const source = folderWith(chartOf({ 'templates/all.yaml': configMap('chart', { text }) }));
    await run('helm', ['package', join(source, 'chart'), '--destination', served]);
    writeFiles(served, { 'base.json': configMap('base', { text }) });
  };
  const server = createServer((request, response) => response.end(readFileSync(join(served, request.url))))
    .listen(0, '127.0.0.1')
    .unref();
  await publish('tested');
  const url = `http://127.0.0.1:${server.address().port}`;
  const { must, refuses, dataIn } = fleetWith({
    releases: [
      { name: 'chart', chart: { name: `${url}/web-1.2.3.tgz` } },
      { name: 'base', kustomize: 'overlay' },
    ],
    files: { 'overlay/kustomization.yaml': { resources: [`${url}/base.json`] } },
  });
  await must('deploy --all --env dev');
  await publish('untested');
  expect(await refuses('promote --all --env prod')).toMatch(
    /the chart web-1.2.3.tgz no longer has the digest[^]*the remote base .*base.json no longer/,
  );
  await publish('tested');
  await must('promote --all --env prod');
  expect([await dataIn('us', 'chart'), await dataIn('us', 'base')]).toEqual([{ text: 'tested' }, { text: 'tested' }]);
  server.close();
});
