import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { chmod, mkdir, rename } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../../protocol/problems.js';
import { Daemon } from '../daemon.js';
import type { Release } from './catalog.js';

/** With a mirror, `https://HOST/PATH` is fetched from `MIRROR/HOST/PATH`. */
export function mirrored(release: Release, mirror: string | undefined): Release {
  if (!mirror) return release;
  const move = (url: string): string => `${mirror.replace(/\/$/, '')}/${url.slice('https://'.length)}`;
  return { ...release, url: move(release.url), checksums: move(release.checksums) };
}

/** Puts a release's program at `target`. Nothing is unpacked until it has matched its checksum. */
export async function download({ url, checksums, member }: Release, work: string, target: string): Promise<void> {
  const expected = digestIn(await (await get(checksums)).text(), posix.basename(url));
  if (!expected) throw new Error(`${checksums} has no checksum for ${posix.basename(url)}`);
  const file = join(work, 'download');
  await pipeline((await get(url)).body ?? [], createWriteStream(file));
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  const actual = hash.digest('hex');
  if (actual !== expected) throw new Error(`${url} has the SHA-256 ${actual}, but its makers published ${expected}`);
  if (member) {
    const tar = new Daemon('tar', ['-xzf', file, '-C', work, member]);
    if ((await tar.ended) !== 0) throw tar.failure(`could not unpack ${url}`);
  }
  await mkdir(dirname(target), { recursive: true });
  await rename(member ? join(work, member) : file, target);
  await chmod(target, 0o755);
}

async function get(url: string): Promise<Response> {
  const response = await fetch(url).catch((error: Error) => {
    throw new Error(`${url} cannot be reached: ${messageOf(error.cause ?? error)}`);
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

function digestIn(checksums: string, file: string): string | undefined {
  const entries = [...checksums.matchAll(/^([0-9a-f]{64})(?:[ \t]+\*?(\S+))?\s*$/gm)];
  return entries.find(([, , name]) => name === undefined || posix.basename(name) === file)?.[1];
}
