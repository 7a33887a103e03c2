import { accessSync, constants, statSync } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import pLimit from 'p-limit';
import { cacheFolder } from '../../cache-folder.js';
import { messageOf } from '../../protocol/problems.js';
import { Daemon, type Log } from '../daemon.js';
import { makeScratch } from '../scratch.js';
import { THIS_PLATFORM, TOOLS, type Tool, type ToolName } from './catalog.js';
import { download, mirrored } from './download.js';

export interface FindOptions {
  /** Hears of an installation before it starts. By default it goes to stderr. */
  log?: Log;
  env?: NodeJS.ProcessEnv;
}

/** A program is missing, and could not be installed. */
export class ToolUnavailable extends Error {
  override readonly name = 'ToolUnavailable';
}

/** One way to fill a prefix, so that it holds the program under `bin`. */
interface Source {
  label: string;
  /** The prefix's place in the cache. */
  home: string;
  fill(prefix: string, work: string): Promise<void>;
}

const CONDAS = ['micromamba', 'mamba', 'conda'];
/** One package may bring the next program too. */
const oneAtATime = pLimit(1);

/** The path of a program: from its setting, PATH or our cache, or else installed into that cache. */
export async function findTool(name: ToolName, options: FindOptions = {}): Promise<string> {
  const { env = process.env, log = (line) => console.error(line) } = options;
  const setting = env[settingOf(name)];
  if (setting) {
    if (isProgram(setting)) return resolve(setting);
    throw new ToolUnavailable(`${settingOf(name)} is set to ${setting}, which is not an executable file.`);
  }
  const cached = (): string | undefined =>
    Object.values(homesOf(name, env))
      .map((home) => join(home, 'bin', programOf(name)))
      .find(isProgram);
  const own = 'isExact' in TOOLS[name] ? undefined : onPath(name, env);
  return own ?? cached() ?? oneAtATime(() => cached() ?? install(name, env, log));
}

async function install(name: ToolName, env: NodeJS.ProcessEnv, log: Log): Promise<string> {
  const { package: pkg, version } = TOOLS[name];
  const failures: string[] = [];
  for (const source of sourcesOf(name, env)) {
    log(`${name} was not found. Installing version ${version} from ${source.label} into ${source.home}.`);
    try {
      return await installFrom(source, name);
    } catch (error) {
      failures.push(`From ${source.label}: ${messageOf(error)}`);
    }
  }
  const advice =
    `Install ${name} ${version} and put it on PATH, or set ${settingOf(name)} to it. ` +
    `For example: conda install --override-channels -c conda-forge ${pkg}=${version}`;
  throw new ToolUnavailable([`${name} was not found, and could not be installed.`, ...failures, advice].join('\n'));
}

/** A prefix enters the cache whole, by one rename, so neither a rival nor a kill can leave half of one there. */
async function installFrom(source: Source, name: ToolName): Promise<string> {
  await mkdir(dirname(source.home), { recursive: true });
  const work = await makeScratch(join(dirname(source.home), '.installing-'));
  const [prefix, program] = [join(work.path, 'prefix'), join(source.home, 'bin', programOf(name))];
  try {
    await source.fill(prefix, work.path);
    if (!isProgram(join(prefix, 'bin', programOf(name)))) throw new Error(`it holds no ${name}`);
    await rename(prefix, source.home).catch((error: unknown) => {
      if (!isProgram(program)) throw error;
    });
    return program;
  } finally {
    await work.remove();
  }
}

function* sourcesOf(name: ToolName, env: NodeJS.ProcessEnv): Generator<Source> {
  const tool = TOOLS[name];
  const homes = homesOf(name, env);
  const conda = CONDAS.map((each) => onPath(each, env)).find(Boolean);
  if (conda) {
    const wanted = ['--override-channels', '-c', 'conda-forge', `${tool.package}=${tool.version}`];
    const fill = async (prefix: string): Promise<void> => {
      const run = new Daemon(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...wanted], { env });
      if ((await run.ended) !== 0) throw run.failure('failed');
    };
    yield { label: `conda-forge with ${basename(conda)}`, home: homes.conda, fill };
  }
  const published = tool.release(THIS_PLATFORM);
  if (published) {
    const release = mirrored(published, env.FALSEWORK_MIRROR);
    const fill: Source['fill'] = (prefix, work) => download(release, work, join(prefix, 'bin', programOf(name)));
    yield { label: release.url, home: homes.release, fill };
  }
}

function homesOf(name: ToolName, env: NodeJS.ProcessEnv): { conda: string; release: string } {
  const { package: pkg, version } = TOOLS[name];
  const cache = cacheFolder(env);
  return {
    conda: resolve(cache, 'tools', `conda-${pkg}-${version}`),
    release: resolve(cache, 'tools', `${name}-${version}`),
  };
}

function programOf(name: ToolName): string {
  return (TOOLS[name] as Tool).program ?? name;
}

function settingOf(name: ToolName): string {
  return `FALSEWORK_${name.toUpperCase().replaceAll('-', '_')}_BIN`;
}

function onPath(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const folders = (env.PATH ?? '').split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, name)).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
