import { isMapping } from '../protocol/objects.js';
import { InvalidInput, located, under, type Locate, type Path } from '../protocol/problems.js';
import type { Document } from './yaml/index.js';

/** A value that remembers where it came from. */
export interface Sourced<T = unknown> {
  value: T;
  locate: Locate;
}

export function fromDocument(document: Document): Sourced {
  return { value: document.value, locate: (problem) => ({ ...problem, ...document.locate(problem.path ?? []) }) };
}

/** A program's output has no lines that the user could look up, so the object's name stands in for them. */
export function fromRendering(value: unknown, file: string): Sourced {
  const { kind, metadata } = isMapping(value) ? value : {};
  const label = [kind, isMapping(metadata) && metadata.name].filter((part) => typeof part === 'string').join(' ');
  const locate: Locate = ({ path, message }) => ({
    file,
    path,
    message: label ? `${message} (in ${label})` : message,
  });
  return { value, locate };
}

export function within(locate: Locate, ...prefix: Path): Locate {
  return (problem) => locate(under(...prefix)(problem));
}

export function refusal(locate: Locate, message: string): InvalidInput {
  return new InvalidInput([locate({ message })]);
}

/** Runs work whose refusals have paths but no place yet. */
export function locating<T>(locate: Locate, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw located(error, locate);
  }
}

/** Replaces each List by its items. Those of a typed list, as the API server writes it, take their kind from it. */
export function flattenLists(objects: Sourced[]): Sourced[] {
  return objects.flatMap((object) => {
    const { apiVersion, kind, items } = isMapping(object.value) ? object.value : {};
    if (typeof kind !== 'string' || !kind.endsWith('List')) return [object];
    if (items === null || (items === undefined && kind === 'List')) return [];
    if (!Array.isArray(items)) return [object];
    const implied = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
    return flattenLists(
      items.map((item: unknown, index) => ({
        value: isMapping(item) && !item.kind && !item.apiVersion ? { ...item, ...implied } : item,
        locate: within(object.locate, 'items', index),
      })),
    );
  });
}
