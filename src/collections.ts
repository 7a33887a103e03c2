export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, [T, ...T[]]> {
  const groups = new Map<Key, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** A Map or a WeakMap. */
type Memory<Key, Value> = Pick<Map<Key, Value>, 'has' | 'get'> & { set(key: Key, value: Value): unknown };

/** Calls `make` once for each key, and remembers what it gave. */
export function remembered<Key, Value>(memory: Memory<Key, Value>, key: Key, make: () => Value): Value {
  if (!memory.has(key)) memory.set(key, make());
  return memory.get(key) as Value;
}

import pLimit from 'p-limit';

/** One call queues no more requests than this, so that a large release takes turns with the others. */
const CONCURRENCY = 16;

/** After a failure it starts nothing more, and it returns only when nothing is in flight. */
export async function mapConcurrently<T, R>(items: Iterable<T>, task: (item: T) => Promise<R>): Promise<R[]> {
  const errors: unknown[] = [];
  const limit = pLimit(CONCURRENCY);
  const attempt = (item: T): Promise<R | undefined> | undefined =>
    errors.length > 0 ? undefined : task(item).catch((error: unknown) => void errors.push(error));
  const results = await Promise.all([...items].map((item) => limit(attempt, item)));
  if (errors.length > 0) throw errors[0];
  return results as R[];
}

export function mapValues<From, To>(
  mapping: Record<string, From>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(mapping).map(([key, value]) => [key, change(value, key)]));
}

/** What a path leads to in JSON data, if anything. */
export function valueAt(data: unknown, path: readonly (string | number)[]): unknown {
  const fieldOf = (parent: unknown, key: string | number): unknown =>
    typeof parent === 'object' && parent !== null && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined;
  return path.reduce(fieldOf, data);
}

/** As it would be after being stored: without the fields that are undefined. */
export function asJson<T>(data: T): T {
  return JSON.parse(JSON.stringify(data)) as T;
}
