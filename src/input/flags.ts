import type { DecryptedValue } from '../plan/parameters.js';
import { UNKNOWN_TAG } from '../plan/yaml/index.js';
import { isMapping } from '../protocol/objects.js';
import { InvalidInput } from '../protocol/problems.js';
import { Reader } from './reader.js';
import { refusal } from './sourced.js';

/** Reads `--values FILE` and `--set name=value`. Later ones win, and `--set` wins over any file. */
export async function readParams(flags: { set: string[]; values: string[] }): Promise<Record<string, unknown>> {
  const entries: [string, unknown][] = [];
  for (const file of flags.values) {
    const reader = new Reader();
    const documents = await (file === '-' ? reader.stdin() : reader.file(file, (problem) => problem));
    const tag = reader.warnings.find(({ message }) => message === UNKNOWN_TAG);
    if (tag)
      throw new InvalidInput([{ ...tag, message: 'a parameter takes no YAML tag; quote text that starts with "!"' }]);
    const marked = (value: unknown): unknown =>
      reader.decrypted.has(String(value)) ? ({ decrypted: value } satisfies DecryptedValue) : value;
    for (const { value, locate } of documents) {
      if (!isMapping(value)) throw refusal(locate, 'must be a mapping of parameter names to values');
      for (const [name, each] of Object.entries(value)) entries.push([name, marked(each)]);
    }
  }
  for (const [index, setting] of flags.set.entries()) {
    const equals = setting.indexOf('=');
    // The text is not quoted, because it may be a password whose name was forgotten.
    if (equals < 1) throw new InvalidInput([{ message: `--set takes NAME=VALUE, and number ${index + 1} does not` }]);
    entries.push([setting.slice(0, equals), setting.slice(equals + 1)]);
  }
  return Object.fromEntries(entries);
}
