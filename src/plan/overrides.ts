import { isMapping } from '../protocol/objects.js';
import type { Path } from '../protocol/problems.js';
import { merged, pathIn, typed, withValueAt } from './merging.js';
import { isDecrypted, parsed } from './parameters.js';

// Parameters come in layers, such as a command's and a target's.

type Layer = Record<string, unknown>;

/** Parameters that were given in two places, as one set. Maps merge, and the override wins wherever it says something. */
export function withOverrides(base: Layer = {}, override: Layer = {}): Layer {
  let settings = Object.entries(base);
  for (const [name, value] of Object.entries(override)) {
    // A list's items are set in the default, which is not known here.
    const isReplaced = ([key]: [string, unknown]): boolean =>
      key === name || (isMapping(plain(value)) && pathIn(key)[0] === name && !key.includes('['));
    const layers = [...(isMapping(plain(value)) ? settings.filter(isReplaced) : []), [name, value] as const];
    const whole = layers.reduce<unknown>((below, [key, each]) => {
      if (key !== name) return withValueAt(below, pathIn(key).slice(1), typed(plain(each))) ?? below;
      return merged(below, each === value ? plain(each) : parsed(plain(each), { type: 'object' }));
    }, undefined);
    const isSecret = layers.some(([, each]) => isDecrypted(each));
    settings = [...settings.filter((each) => !isReplaced(each)), [name, isSecret ? { decrypted: whole } : whole]];
  }
  return Object.fromEntries(settings);
}

/** Whether a layer says anything about what a parameter sets. */
export function touches(layer: Layer, key: string, value?: unknown): boolean {
  return overriddenByAll([layer], key, value).length > 0;
}

/** The parts of a parameter's value that would show through none of the layers above it. */
export function overriddenByAll(layers: Layer[], key: string, value?: unknown): Path[] {
  const above = layers.map((layer) => Object.entries(layer).flatMap(([name, each]) => leafPathsOf(pathIn(name), each)));
  return leafPathsOf(pathIn(key), parsed(plain(value), { type: 'object' })).filter((path) =>
    above.every((paths) => paths.some((other) => startsWith(path, other) || startsWith(other, path))),
  );
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every((part, index) => path[index] === part);
}

function leafPathsOf(path: Path, given: unknown): Path[] {
  const value = plain(given);
  return isMapping(value) ? Object.entries(value).flatMap(([key, each]) => leafPathsOf([...path, key], each)) : [path];
}

function plain(value: unknown): unknown {
  return isDecrypted(value) ? value.decrypted : value;
}
