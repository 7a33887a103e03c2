import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** An identity, and none of the user's own settings. */
export const GIT_ENV = {
  GIT_CONFIG_GLOBAL: '/dev/null',
  ...Object.fromEntries(
    ['AUTHOR', 'COMMITTER'].flatMap((who) => [
      [`GIT_${who}_NAME`, 'test'],
      [`GIT_${who}_EMAIL`, 'test@example.invalid'],
    ]),
  ),
};

export const git = (cwd, ...args) => gitWith({}, cwd, args);

function gitWith(env, cwd, args) {
  const options = { cwd, env: { ...process.env, ...GIT_ENV, ...env }, encoding: 'utf8', stdio: 'pipe' };
  return execFileSync(
    'git',
    ['-c', 'protocol.file.allow=always', '-c', 'init.defaultBranch=main', ...args],
    options,
  ).trim();
}

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  }
}

/** Commits all that is in a folder, which becomes a repository if it is none. Returns the commit. */
export function commit(folder, files = {}, { minutesLater = 0 } = {}) {
  writeFiles(folder, files);
  git(folder, 'init', '--quiet');
  git(folder, 'add', '--all');
  const GIT_COMMITTER_DATE = new Date(Date.now() + minutesLater * 60_000).toISOString();
  gitWith({ GIT_COMMITTER_DATE }, folder, ['commit', '--quiet', '--allow-empty', '--message', 'A change']);
  return git(folder, 'rev-parse', 'HEAD');
}
