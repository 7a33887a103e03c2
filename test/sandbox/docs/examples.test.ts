import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { createProgram } from '../../../src/cli/program.js';
import { findTool } from '../../../src/sandbox/index.js';
import { cli, fileWith, folderWith, launch, unique } from '../../support/index.js';

const PAGES = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const textOf = (page) => readFileSync(page, 'utf8');
const blocksOf = (page, language) =>
  [...textOf(page).matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, 'gm'))].map(([, code]) => code);

test.concurrent("the README's Plan deploys", async () => {
  const [plan] = blocksOf('README.md', 'yaml');
  const files = Object.fromEntries(readdirSync('examples/shop').map((name) => [name, textOf(`examples/shop/${name}`)]));
  expect(
    await cli(['deploy', join(folderWith({ ...files, 'plan.yaml': plan }), 'plan.yaml'), '-n', unique()]),
  ).toMatchObject({ code: 0 });
});

test.concurrent('the commands and the program of the usage page run, in order', async () => {
  const functions = `falsework() { "${process.execPath}" dist/cli/main.js "$@"; }; temporal() { "${await findTool('temporal')}" "$@"; }`;
  const script = fileWith([functions, ...blocksOf('docs/usage.md', 'sh')].join('\n'), 'usage.sh');
  const shell = await launch('bash', ['-e', '-o', 'pipefail', script]).ended;
  expect(shell).toMatchObject({ code: 0, stdout: expect.stringContaining('shop/shop is ready, at revision 3') });
  const [program] = blocksOf('docs/usage.md', 'js');
  expect(await launch(process.execPath, ['--input-type=module'], { input: program }).ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('http'),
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
