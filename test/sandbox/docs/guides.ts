import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { findTool } from '../../../src/sandbox/index.js';
import { folderWith, GIT_ENV, launch } from '../../support/index.js';

export const textOf = (page) => readFileSync(page, 'utf8');
export const blocksOf = (page, language) =>
  [...textOf(page).matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, 'gm'))].map(([, code]) => code);

/** Runs a page's commands in one shell, and stops at the first that fails. `from` leaves out the blocks before it. */
export async function runGuide(page, { from = 0, env = {} } = {}) {
  const functions = `falsework() { "${process.execPath}" "${resolve('dist/cli/main.js')}" "$@"; }`;
  const folder = folderWith({ 'guide.sh': [functions, ...blocksOf(page, 'sh').slice(from)].join('\n') });
  mkdirSync(join(folder, 'bin'));
  for (const tool of ['temporal', 'kubectl', 'helm']) symlinkSync(await findTool(tool), join(folder, 'bin', tool));
  const PATH = [join(folder, 'bin'), process.env.PATH].join(delimiter);
  return launch('bash', ['-e', '-o', 'pipefail', join(folder, 'guide.sh')], { env: { PATH, ...GIT_ENV, ...env } })
    .ended;
}
