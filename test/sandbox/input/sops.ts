import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { delimiter, dirname } from 'node:path';
import { toBech32 } from '@exodus/bytes/bech32.js';
import { findTool } from '../../../src/sandbox/index.js';
import { folderOf } from '../../pure/input/support.js';

export function ageKey() {
  const { d, x } = generateKeyPairSync('x25519').privateKey.export({ format: 'jwk' });
  const encode = (prefix, key) => toBech32(prefix, new Uint8Array(Buffer.from(key, 'base64url')));
  return { identity: encode('age-secret-key-', d).toUpperCase(), recipient: encode('age', x) };
}

const own = ageKey();

/** Puts sops on PATH, with a key that was made for this run. */
export async function useSops() {
  const PATH = [dirname(await findTool('sops')), process.env.PATH].join(delimiter);
  const settings = { PATH, SOPS_AGE_KEY: own.identity };
  Object.assign(process.env, settings);
  globalThis.setNativeEnv(settings);
}

/** The name's extension decides the format. */
export function encrypted(name, content, { key = own, flags = [] } = {}) {
  const options = { cwd: folderOf({ [name]: content }), env: process.env, encoding: 'utf8' };
  return execFileSync('sops', ['--encrypt', `--age=${key.recipient}`, ...flags, name], options);
}
