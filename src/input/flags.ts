import { isMapping } from '../protocol/objects.js';
import { InvalidInput } from '../protocol/problems.js';
import { Reader } from './reader.js';
import { refusal } from './sourced.js';

/** Reads `--values FILE` and `--set name=value`. Later ones win, and `--set` wins over any file. */
export async function readParams(flags: { set: string[]; values: string[] }): Promise<Record<string, unknown>> {
  const reader = new Reader();
  const entries: [string, unknown][] = [];
  for (const file of flags.values) {
    const documents = await (file === '-' ? reader.stdin() : reader.file(file, (problem) => problem));
    for (const { value, locate } of documents) {
      if (!isMapping(value)) throw refusal(locate, 'must be a mapping of parameter names to values');
      entries.push(...Object.entries(value));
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
