import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { remembered } from '../collections.js';
import { run } from '../programs.js';
import { inScratch } from '../programs.js';
import type { Lineage } from '../protocol/lineage.js';
import { messageOf, refuse } from '../protocol/problems.js';
import { shellWord, shortCommit } from '../protocol/text.js';

const MOST_ANCESTORS = 100;
const ANCESTOR_DIGITS = 9;

/** The root of the working tree that a folder is in. */
export function checkoutAround(folder: string): string | undefined {
  const real = realpathSync(folder);
  if (existsSync(join(real, '.git'))) return real;
  return dirname(real) === real ? undefined : checkoutAround(dirname(real));
}

/** Where a path leads, through any links, whether or not anything is there. */
export function followed(given: string, hops = 0): string {
  const path = resolve(given);
  if (existsSync(path)) return realpathSync(path);
  const inParent = join(followed(dirname(path), hops), basename(path));
  const isLink =
    hops < 40 &&
    existsSync(dirname(inParent)) &&
    lstatSync(dirname(inParent)).isDirectory() &&
    lstatSync(inParent, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? followed(resolve(dirname(inParent), readlinkSync(inParent)), hops + 1) : inParent;
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, followed(path));
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

/** The user's own repository. Nothing here changes its working tree, its index or its refs. */
export class Repository {
  private tracked?: Promise<Set<string>>;
  private changes?: Promise<string>;
  private readonly lineages = new Map<string, Promise<Lineage>>();

  private constructor(
    readonly root: string,
    readonly head: string,
  ) {}

  /** Nothing outside a repository, or before its first commit. */
  static async around(folder: string): Promise<Repository | undefined> {
    const root = checkoutAround(folder);
    const head =
      root &&
      (await git(['-C', root, 'rev-parse', '--verify', '--quiet', 'HEAD']).catch((error: unknown) => {
        if (!messageOf(error).endsWith('it ended with 1')) refuse(`${root}: ${messageOf(error)}`);
      }));
    return root && head ? new Repository(root, head) : undefined;
  }

  /** Whether the tree differs from its commit, or that lacks one of these files. */
  async isDirty(files: Iterable<string>): Promise<boolean> {
    this.changes ??= this.git('status', '--porcelain', '--untracked-files=no', '--ignore-submodules=untracked');
    this.tracked ??= this.git('ls-files', '-z', '--recurse-submodules').then(
      (all) => new Set(all.split('\0').map((each) => join(this.root, each))),
    );
    const [changes, tracked] = await Promise.all([this.changes, this.tracked]);
    return changes !== '' || [...files].some((file) => isInside(this.root, file) && !tracked.has(followed(file)));
  }

  lineageOf(commit: string): Promise<Lineage> {
    return remembered(this.lineages, commit, async () => {
      const [log, object, isShallow] = await Promise.all([
        this.git('rev-list', '--timestamp', '--date-order', `--max-count=${MOST_ANCESTORS + 1}`, commit, '--'),
        this.git('cat-file', 'commit', commit),
        this.isShallow(),
      ]);
      const listed = log.split('\n').map((line) => line.split(' '));
      // A shallow clone lacks the parents, but still knows their names.
      const parents = [...(object.split('\n\n')[0] ?? '').matchAll(/^parent (\w+)$/gm)];
      const ancestors = new Set([...parents, ...listed.slice(1)].map(([, id = '']) => id.slice(0, ANCESTOR_DIGITS)));
      const isCut = isShallow || listed.length > MOST_ANCESTORS;
      return {
        commit,
        committedAt: Number(listed[0]?.[0]),
        ancestors: [...ancestors],
        ...(isCut && { completeSince: Number(listed.at(-1)?.[0]) }),
      };
    });
  }

  async isAncestor(older: string, newer: string): Promise<boolean> {
    return (
      older !== newer && isObjectId(newer) && (await succeeds(this.git('merge-base', '--is-ancestor', older, newer)))
    );
  }

  /** Writes a commit's files into a new folder. Returns the submodules that it could not, each with how to get it. */
  async export(commit: string, folder: string): Promise<Map<string, string>> {
    const gitDir = await this.git('rev-parse', '--absolute-git-dir');
    if (await hasCommit(gitDir, commit)) return exportTree({ gitDir, checkout: this.root }, commit, folder);
    const [remote = 'origin'] = (await this.git('remote'))
      .split('\n')
      .filter(Boolean)
      .sort((a, b) => Number(b === 'origin') - Number(a === 'origin'));
    const isShallow = await this.isShallow();
    refuse(
      `this ${isShallow ? 'shallow clone' : 'repository'} lacks commit ${shortCommit(commit)}; to get it, run: git fetch ${remote} ${commit}`,
    );
  }

  private async isShallow(): Promise<boolean> {
    return (await this.git('rev-parse', '--is-shallow-repository')) === 'true';
  }

  private git(...args: string[]): Promise<string> {
    return git(['-C', this.root, ...args]);
  }
}

/** Through an index of its own. `git archive` would leave out submodules, and what is marked `export-ignore`. */
async function exportTree(
  { gitDir, checkout }: { gitDir: string; checkout: string },
  commit: string,
  folder: string,
): Promise<Map<string, string>> {
  await mkdir(folder, { recursive: true });
  const settings = ['sparseCheckout', 'splitIndex', 'fsmonitor'].flatMap((name) => ['-c', `core.${name}=false`]);
  const inFolder = ['-C', folder, `--git-dir=${gitDir}`, `--work-tree=${folder}`, ...settings];
  const entries = await inScratch('index', async (scratch) => {
    const withIndex = (...args: string[]): Promise<string> =>
      git([...inFolder, ...args], { GIT_INDEX_FILE: join(scratch, 'index') });
    await withIndex('read-tree', '--no-recurse-submodules', commit);
    await withIndex('checkout-index', '--all');
    return withIndex('ls-files', '--stage', '-z');
  });

  const missing = new Map<string, string>();
  for (const [, pinned = '', path = ''] of entries.matchAll(/(?:^|\0)160000 (\w+) \d\t([^\0]*)/g)) {
    const own = { gitDir: join(checkout, path, '.git'), checkout: join(checkout, path) };
    const fetch = `git -C ${shellWord(own.checkout)} fetch origin ${pinned}`;
    if (await hasCommit(own.gitDir, pinned))
      for (const each of await exportTree(own, pinned, join(folder, path))) missing.set(...each);
    else
      missing.set(
        join(folder, path),
        `submodule ${path} lacks commit ${shortCommit(pinned)}; to get it, run: ${existsSync(own.gitDir) ? fetch : 'git submodule update --init --recursive'}`,
      );
  }
  return missing;
}

async function hasCommit(gitDir: string, commit: string): Promise<boolean> {
  return isObjectId(commit) && (await succeeds(git([`--git-dir=${gitDir}`, 'cat-file', '-e', `${commit}^{commit}`])));
}

/** Whoever may deploy may write any text into a record, and git must not take that for an option. */
function isObjectId(text: string): boolean {
  return /^[0-9a-f]{40,64}$/.test(text);
}

function succeeds(running: Promise<unknown>): Promise<boolean> {
  return running.then(
    () => true,
    () => false,
  );
}

async function git(args: string[], env: NodeJS.ProcessEnv = {}): Promise<string> {
  return (await run('git', ['--no-optional-locks', ...args], { env: { ...process.env, ...env } })).toString().trimEnd();
}
