import { existsSync, readdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { createProgram } from '../../../src/cli/program.js';
import { cli, folderWith, launch, unique } from '../../support/index.js';
import { blocksOf, runGuide, textOf } from './guides.js';

const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
  ...['submarine', 'doris', 'node-pools', 'operator-fleet'].map((name) => `examples/${name}/README.md`),
];

test.concurrent("the README's Plan deploys", async () => {
  const [plan] = blocksOf('README.md', 'yaml');
  const files = Object.fromEntries(readdirSync('examples/shop').map((name) => [name, textOf(`examples/shop/${name}`)]));
  expect(
    await cli(['deploy', join(folderWith({ ...files, 'plan.yaml': plan }), 'plan.yaml'), '-n', unique()]),
  ).toMatchObject({ code: 0 });
});

test.concurrent('the commands and the program of the usage page run, in order', async () => {
  const shell = await runGuide('docs/usage.md');
  expect(shell).toMatchObject({ code: 0, stdout: expect.stringContaining('shop/shop is ready, at revision 3') });
  const [program] = blocksOf('docs/usage.md', 'js');
  expect(await launch(process.execPath, ['--input-type=module'], { input: program }).ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('http'),
  });
});

test.concurrent('the guide to members runs as it is written', async () => {
  const { code, stdout } = await runGuide('docs/members.md');
  expect({ code, stdout }).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/restarts members etcd-0, etcd-1, etcd-2[^]*is-leader[^]*at revision 4/),
  });
});

test.each(PAGES)('%s names only commands and flags that exist', (page) => {
  const commands = new Map(createProgram().commands.map((command) => [command.name(), command]));
  const code = [
    ...blocksOf(page, 'sh').flatMap((block) => block.split('\n')),
    ...[...textOf(page).matchAll(/`([^`\n]+)`/g)].map(([, span]) => span),
  ];
  const unknown = code.flatMap((line) => {
    const [, name, rest] = /(?:^|npx |\| )falsework ([a-z][a-z-]*)([^|#&]*)/.exec(line) ?? [];
    if (!name) return [];
    const flags = commands.get(name)?.options.flatMap(({ long, short }) => [long, short]);
    return flags
      ? [...rest.matchAll(/[ []((?:--?)[a-zA-Z][\w-]*)/g)]
          .filter(([, flag]) => !flags.includes(flag))
          .map(([, flag]) => `${name} ${flag}`)
      : [name];
  });
  expect(unknown).toEqual([]);
});

test.each(PAGES)('%s links only to files and headings that exist', (page) => {
  const anchorsOf = (file) =>
    [...textOf(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .replace(/\]\(.*\)/, '')
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
    const file = path ? resolve(dirname(page), path) : page;
    return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test.each(PAGES)('%s has no table that a blank line cuts in two', (page) => {
  expect(textOf(page).match(/\n\n\|.*\n(?!\| -)/g)).toBeNull();
});
