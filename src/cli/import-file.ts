import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { InvalidInput, messageOf } from '../protocol/problems.js';

/** Loads a module of the user's. */
export async function importFile(file: string): Promise<Record<string, unknown>> {
  try {
    return (await import(pathToFileURL(resolve(file)).href)) as Record<string, unknown>;
  } catch (error) {
    throw new InvalidInput([{ file, message: `cannot be loaded: ${messageOf(error)}` }]);
  }
}
