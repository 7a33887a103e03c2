import { isMapping } from '../protocol/objects.js';
import { formatPath, refuse, type Path } from '../protocol/problems.js';
import { merged, pathIn, typed, withValueAt } from './merging.js';
import { bare, isDecrypted, parsed } from './parameters.js';

// Parameters come in layers, such as a command's and a target's.

type Layer = Record<string, unknown>;

/** Parameters that were given in two places, as one set. Maps merge, and the override wins wherever it says something. */
export function withOverrides(base: Layer = {}, override: Layer = {}): Layer {
  let settings = Object.entries(base);
  for (const [name, value] of Object.entries(override)) {
    // A list's items are set in the default, which is not known here.
    const isReplaced = ([key]: [string, unknown]): boolean =>
      key === name || (isMapping(bare(value)) && pathIn(key)[0] === name && !key.includes('['));
    const layers = [...(isMapping(bare(value)) ? settings.filter(isReplaced) : []), [name, value] as const];
    const whole = layers.reduce<unknown>((below, [key, each]) => {
      if (key !== name) return withValueAt(below, pathIn(key).slice(1), typed(bare(each))) ?? below;
      return merged(below, each === value ? bare(each) : parsed(bare(each), { type: 'object' }));
    }, undefined);
    const isSecret = layers.some(([, each]) => isDecrypted(each));
    settings = [...settings.filter((each) => !isReplaced(each)), [name, isSecret ? { decrypted: whole } : whole]];
  }
  return Object.fromEntries(settings);
}

/** Whether a layer says anything about what a parameter sets. */
export function touches(layer: Layer, key: string, value?: unknown): boolean {
  return overriddenByAll([pathsSetBy(layer)], key, value).length > 0;
}

export function pathsSetBy(layer: Layer = {}): Path[] {
  return Object.entries(layer).flatMap(([key, value]) => leafPathsOf(pathIn(key), value));
}

/** The parts of a parameter's value that would show through none of the layers above it, given by what each sets. */
export function overriddenByAll(layers: Path[][], key: string, value?: unknown): Path[] {
  return leafPathsOf(pathIn(key), opened(value)).filter((path) =>
    layers.every((paths) => paths.some((other) => startsWith(path, other) || startsWith(other, path))),
  );
}

/** What is left of a layer below one that sets these paths. */
export function withoutPaths(layer: Layer = {}, paths: Path[]): Layer {
  const remainsOf = (entries: Layer, pathOf: (key: string) => Path): Layer =>
    Object.fromEntries(
      Object.entries(entries).flatMap(([key, value]): [string, unknown][] => {
        const [path, fields] = [pathOf(key), opened(value)];
        if (paths.some((other) => startsWith(path, other))) return [];
        const inner = paths.find((other) => startsWith(other, path));
        if (!inner) return [[key, value]];
        if (!isMapping(fields)) refuse(`"${key}" would replace "${formatPath(inner)}", which a target sets itself`);
        const rest = remainsOf(fields, (field) => [...path, field]);
        return [[key, isDecrypted(value) ? { decrypted: rest } : rest]];
      }),
    );
  return remainsOf(layer, pathIn);
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every((part, index) => path[index] === part);
}

function leafPathsOf(path: Path, given: unknown): Path[] {
  const value = bare(given);
  return isMapping(value) ? Object.entries(value).flatMap(([key, each]) => leafPathsOf([...path, key], each)) : [path];
}

/** On the command line, a map is JSON. */
function opened(value: unknown): unknown {
  return parsed(bare(value), { type: 'object' });
}
