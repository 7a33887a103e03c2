import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { InvalidInput, messageOf } from '../protocol/problems.js';
import importModule from './import-module.cjs';

/** Loads a module of the user's. */
export async function importFile(file: string): Promise<Record<string, unknown>> {
  try {
    return (await importModule(pathToFileURL(resolve(file)).href)) as Record<string, unknown>;
  } catch (error) {
    throw new InvalidInput([{ file, message: `cannot be loaded: ${messageOf(error)}` }]);
  }
}
