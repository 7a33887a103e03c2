import { createReadStream, existsSync, statSync } from 'node:fs';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import { MAX_BYTES, TOO_LARGE } from '../plan/limits.js';
import { inScratch, ProgramFailed, run } from '../programs.js';
import { checkHelm, flagsOf } from './program.js';

/** A chart's files in base64, by their path within it. Unlike an archive, it holds no times, so it repeats. */
export type ChartFiles = Record<string, string>;

export interface ChartSource {
  /** An absolute path, a name in `repository`, `repo/name`, or a URL. */
  chart: string;
  repository?: string;
  version?: string;
  /** The path as the user wrote it, if the chart is on this machine. */
  local?: string;
}

export const PACKED_SUBCHART = /(^|\/)charts\/[^/]+\.tgz$/;
const LOOPBACK_REGISTRY = /^oci:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?\//;

/** Gets a chart with the user's own Helm, which has their logins and repositories and knows `.helmignore`. */
export async function fetchChart({ chart, repository, version, local }: ChartSource): Promise<ChartFiles> {
  await checkHelm();
  if (local && statSync(chart).isFile()) return filesInArchive(createReadStream(chart));
  return inScratch('chart', async (destination) => {
    const command = local ? ['package'] : ['pull', ...flagsOf({ repo: repository, version })];
    const helm = (...more: string[]): Promise<unknown> =>
      run('helm', [...command, ...flagsOf({ destination }), ...more, '--', chart]);
    await helm().catch((error: unknown) => {
      // As with Docker, a registry on this very machine may do without TLS.
      const isPlain = error instanceof ProgramFailed && error.message.includes('HTTP response to HTTPS client');
      if (isPlain && LOOPBACK_REGISTRY.test(chart)) return helm('--plain-http');
      throw error;
    });
    const [archive = ''] = await readdir(destination);
    return filesInArchive(createReadStream(join(destination, archive)));
  });
}

async function filesInArchive(archive: Readable, budget = { bytes: MAX_BYTES }): Promise<ChartFiles> {
  const files: [string, string][] = [];
  const entries = extract();
  const collect = async (): Promise<void> => {
    for await (const entry of entries) {
      const { name, type, size = 0 } = entry.header;
      if ((budget.bytes -= size) < 0) throw new ProgramFailed(`the chart ${TOO_LARGE}`);
      const content = await buffer(entry as AsyncIterable<Buffer>);
      const path = name.slice(name.indexOf('/') + 1);
      if (type === 'directory') continue;
      if (type !== 'file' || name.split('/').includes('..'))
        throw new ProgramFailed(`the chart's archive holds ${name}, which is a link or lies outside it`);
      if (!PACKED_SUBCHART.test(path)) files.push([path, content.toString('base64')]);
      else {
        const inner = Object.entries(await filesInArchive(Readable.from(content), budget));
        files.push(...inner.map(([each, data]): [string, string] => [`${path.replace(/\.tgz$/, '')}/${each}`, data]));
      }
    }
  };
  await Promise.all([collect(), pipeline(archive, createGunzip(), entries as unknown as NodeJS.WritableStream)]).catch(
    (error: Error) => {
      throw error instanceof ProgramFailed
        ? error
        : new ProgramFailed(`this is not a chart's archive: ${error.message}`);
    },
  );
  return Object.fromEntries(files.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Writes a chart into a folder that does not exist yet. */
export async function writeChart(files: ChartFiles, folder: string): Promise<void> {
  for (const [path, content] of Object.entries(files)) {
    const file = resolve(folder, path);
    if (!file.startsWith(resolve(folder) + sep)) throw new ProgramFailed(`the chart's file ${path} lies outside it`);
    if (!existsSync(dirname(file))) await mkdir(dirname(file), { recursive: true });
    await writeFile(file, Buffer.from(content, 'base64'));
  }
}

/** Changes the folder, so it is for a copy. */
export async function fetchMissingDependencies(folder: string): Promise<void> {
  const listing = await run('helm', ['dependency', 'list', '--', folder]);
  if (/\smissing\s*$/m.test(listing.toString())) await run('helm', ['dependency', 'build', '--', folder]);
}

/** The address of the one repository, among those that the user has added to Helm, that has this chart. */
export async function repositoryWith({
  name,
  version,
}: {
  name: string;
  version: string;
}): Promise<string | undefined> {
  const ask = async <Row>(...args: string[]): Promise<Row[]> =>
    JSON.parse((await run('helm', ['--output=json', ...args]).catch(() => '[]')).toString()) as Row[];
  const [charts, repositories] = await Promise.all([
    ask<{ name: string }>('search', 'repo', `--version=${version}`, '--', name),
    ask<{ name: string; url: string }>('repo', 'list'),
  ]);
  const [found, other] = repositories.filter((repository) =>
    charts.some((chart) => chart.name === `${repository.name}/${name}`),
  );
  return other ? undefined : found?.url;
}
