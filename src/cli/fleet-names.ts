import { readFileSync } from 'node:fs';
import { valueAt } from '../collections.js';
import { parseDocuments } from '../plan/yaml/index.js';

export const DEFAULT_FLEET = 'fleet.yaml';

/** A quick look, which finds nothing in a file that is missing or bad. */
export function namesInFleet(file: string | undefined, list: string): string[] {
  try {
    const fleet = parseDocuments(readFileSync(file || DEFAULT_FLEET))[0]?.value;
    const entries = valueAt(fleet, ['kind']) === 'Fleet' ? (valueAt(fleet, ['spec', list]) as { name: string }[]) : [];
    return entries.map(({ name }) => name).filter((name) => /^[\w.-]+$/.test(name));
  } catch {
    return [];
  }
}
