import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Script } from 'node:vm';
import { cacheFolder } from '../cache-folder.js';

type Wrapper = (module: { exports: unknown }, require: NodeJS.Require, importMeta: { url: string }) => void;

/** The build ends the bundle with a digest of it. V8 itself compares only the length of the source. */
const DIGEST_LENGTH = 64;

/**
 * Loads the CLI's bundle with the bytecode that an earlier run left, so that V8 need not compile it again.
 * Node's own `enableCompileCache` needs Node 22, and keeps only what was compiled before the code ran.
 */
export function requireWithCodeCache(url: URL, cacheName: string): unknown {
  const source = readFileSync(url);
  const digest = source.subarray(-DIGEST_LENGTH);
  const file = (): string => join(cacheFolder(process.env), 'code', cacheName);
  const saved = ignoringErrors(() => readFileSync(file()));
  const cachedData = saved?.subarray(0, DIGEST_LENGTH).equals(digest) ? saved.subarray(DIGEST_LENGTH) : undefined;
  const script = new Script(source.toString(), { filename: fileURLToPath(url), cachedData });
  if (!cachedData || script.cachedDataRejected)
    process.on('exit', (code) => code === 0 && ignoringErrors(() => save(file(), digest, script)));

  const module = { exports: {} };
  (script.runInThisContext() as Wrapper)(module, createRequire(url), { url: url.href });
  return module.exports;
}

/** By a rename, since V8 does not check whether the data is whole. */
function save(file: string, digest: Buffer, script: Script): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const partial = `${file}.${crypto.randomUUID()}`;
  writeFileSync(partial, Buffer.concat([digest, script.createCachedData()]), { flush: true });
  renameSync(partial, file);
}

/** Without a cache, as under a read-only home, the CLI only starts more slowly. */
function ignoringErrors<T>(task: () => T): T | undefined {
  try {
    return task();
  } catch {
    return undefined;
  }
}
