import { mapValues } from '../collections.js';
import { merged } from '../plan/merging.js';
import { leavesOf, type DecryptedValue } from '../plan/parameters.js';
import { refusal } from '../plan/sourced.js';
import { isMapping } from '../protocol/objects.js';
import { asGiven, refuse, type Locate, type Problem } from '../protocol/problems.js';
import { Reader } from './reader.js';

/** Reads `--values FILE` and `--set name=value`. Maps merge, later values win, and `--set` wins over any file. */
export async function readParams(
  flags: { set: string[]; values: string[] },
  { namedAt = () => asGiven, warn }: { namedAt?: (index: number) => Locate; warn?: (found: Problem[]) => void } = {},
): Promise<Record<string, unknown>> {
  let fromFiles: Record<string, unknown> = {};
  const decrypted = new Set<string>();
  for (const [index, file] of flags.values.entries()) {
    const reader = new Reader();
    const documents = await (file === '-' ? reader.stdin() : reader.file(file, namedAt(index)));
    warn?.(reader.warnings);

    for (const value of reader.decrypted) decrypted.add(value);
    for (const { value, locate } of documents) {
      if (!isMapping(value)) throw refusal(locate, 'must be a mapping of parameter names to values');
      fromFiles = merged(fromFiles, value) as typeof fromFiles;
    }
  }
  const entries = Object.entries(withSecretsMarked(fromFiles, decrypted));
  for (const [index, setting] of flags.set.entries()) {
    const equals = setting.indexOf('=');
    // The text is not quoted, because it may be a password whose name was forgotten.
    if (equals < 1) refuse(`--set takes NAME=VALUE, and number ${index + 1} does not`);
    entries.push([setting.slice(0, equals), setting.slice(equals + 1)]);
  }
  return Object.fromEntries(entries);
}

/** Marks the parameters that hold any of the values which SOPS has decrypted. */
export function withSecretsMarked(
  params: Record<string, unknown>,
  decrypted: ReadonlySet<string>,
): Record<string, unknown> {
  return mapValues(params, (value) =>
    leavesOf(value).some((leaf) => decrypted.has(leaf)) ? ({ decrypted: value } satisfies DecryptedValue) : value,
  );
}
