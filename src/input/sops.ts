import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDecryptedInCluster } from '../plan/leftovers.js';
import { leavesOf } from '../plan/parameters.js';
import { decode } from '../plan/yaml/index.js';
import { inScratch, ProgramFailed, run } from '../programs.js';
import { isMapping } from '../protocol/objects.js';
import { InvalidInput } from '../protocol/problems.js';

export type SopsFormat = 'yaml' | 'json' | 'dotenv' | 'ini' | 'binary';

export function isEncrypted(document: unknown): boolean {
  return isMapping(document) && isMapping(document.sops) && 'mac' in document.sops && !isDecryptedInCluster(document);
}

/** The format of a file that may hold anything, if SOPS has encrypted it. */
export function sopsFormatOf(text: string, file: string): SopsFormat | undefined {
  if (!/mac"? *[:=] *"?ENC\[AES256_GCM,/.test(text)) return undefined;
  if (/^sops_mac=/m.test(text)) return 'dotenv';
  if (/^\[sops\]/m.test(text)) return 'ini';
  if (/^sops:/m.test(text)) return 'yaml';
  if (!text.startsWith('{')) return undefined;
  // SOPS keeps a file of any other format whole, in the field `data` of a JSON object.
  return file.endsWith('.json') || !/^\{\s*"data": *"ENC[^"]*",\s*"sops"/.test(text) ? 'json' : 'binary';
}

/** Runs the user's own `sops`. It gets a copy, since the ciphertext may have come from a pipe. */
export function decrypt(ciphertext: string | Uint8Array, format: SopsFormat, file?: string): Promise<Buffer> {
  return inScratch('sops', async (folder) => {
    const copy = join(folder, 'encrypted');
    await writeFile(copy, decode(ciphertext).replaceAll('\r\n', '\n'));
    try {
      return await run('sops', ['--decrypt', `--input-type=${format}`, `--output-type=${format}`, copy]);
    } catch (error) {
      if (!(error instanceof ProgramFailed)) throw error;
      throw new InvalidInput([{ file, message: `is encrypted with SOPS, and cannot be read: ${error.message}` }]);
    }
  });
}

/** The texts and numbers that only the decrypted documents hold. */
export function revealedBy(decrypted: unknown[], encrypted: unknown[]): string[] {
  const known = new Set(encrypted.flatMap(leavesOf));
  return decrypted.flatMap((document) => leavesOf(withoutIdentity(document))).filter((text) => !known.has(text));
}

/** SOPS encrypts these too unless it is told not to, but every report names an object by them. */
function withoutIdentity(document: unknown): unknown {
  if (!isMapping(document) || !document.apiVersion || !isMapping(document.metadata)) return document;
  const { apiVersion, kind, type, metadata, ...content } = document;
  const { name, namespace, ...marks } = metadata;
  return [content, marks];
}
