import { readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { refusal, type Sourced } from '../plan/sourced.js';
import { InvalidInput, type Locate } from '../protocol/problems.js';
import { KUSTOMIZATIONS, kustomize } from './kustomize/index.js';
import { kustomizationIn } from './kustomize/tree.js';
import type { Parameters } from './parameters.js';
import { unreadable, type Reader } from './reader.js';

const URL_START = /^https?:\/\//;
const MANIFEST = /\.(ya?ml|json)$/i;

/** Stays relative where it can, so that messages show paths as the user would type them. */
export function pathFrom(baseDir: string, path: string): string {
  return isAbsolute(path) || URL_START.test(path) ? path : join(baseDir, path);
}

export interface Found {
  file: string;
  objects: Sourced[];
}

/** The objects in a file, a folder or a kustomization. `except` is the Plan's own file, which its folder may hold. */
export async function readPath(
  reader: Reader,
  parameters: Parameters,
  path: string,
  namedAt: Locate,
  except?: string,
): Promise<Found[]> {
  if (URL_START.test(path)) throw refusal(namedAt, 'a URL cannot be read; download the file, or pipe it to "-"');
  if (!kustomizationIn(path)) reader.witness?.reads(path, namedAt);
  let files: string[];
  let folder: boolean;
  try {
    folder = statSync(path).isDirectory();
    files = folder ? [...walk(path, [])].filter((file) => !except || resolve(file) !== resolve(except)) : [path];
  } catch (error) {
    throw unreadable(error, path, namedAt);
  }

  const found: Found[] = [];
  for (const file of files) {
    const objects = KUSTOMIZATIONS.includes(basename(file))
      ? await kustomize(reader, parameters, dirname(file), namedAt)
      : await reader.manifests(file, namedAt);
    found.push({ file, objects });
  }
  if (found.some(({ objects }) => objects.length > 0)) return found;
  if (folder) throw refusal(namedAt, `${path} has no objects in any .yaml, .yml or .json file`);
  reader.warnings.push({ file: path, message: 'has no objects' });
  return found;
}

/** Manifests in sorted order, without hidden ones. A folder with a kustomization yields only that. */
function* walk(folder: string, ancestors: string[]): Generator<string> {
  const real = realpathSync(folder);
  if (ancestors.includes(real)) return;
  const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  const kustomization = entries.find(({ name }) => KUSTOMIZATIONS.includes(name));
  if (kustomization) {
    yield join(folder, kustomization.name);
    return;
  }
  if (entries.some(({ name }) => name === 'Chart.yaml')) {
    throw new InvalidInput([{ file: folder, message: 'is a Helm chart; name it in the "chart" field of a step' }]);
  }
  for (const entry of entries.filter(({ name }) => !name.startsWith('.'))) {
    const path = join(folder, entry.name);
    const target = entry.isSymbolicLink() ? statSync(path, { throwIfNoEntry: false }) : entry;
    if (target?.isDirectory()) yield* walk(path, [...ancestors, real]);
    else if (MANIFEST.test(entry.name)) yield path;
  }
}
