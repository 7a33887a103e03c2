import { isMapping } from '../protocol/objects.js';

// Lists and maps are set and merged as Helm does it with values.

const MOST_ITEMS = 65_536;

/** Maps merge key by key, and anything else replaces. A null is kept, to remove that key from what lies below. */
export function merged(base: unknown, override: unknown): unknown {
  if (!isMapping(base) || !isMapping(override)) return override;
  const keys = new Set([...Object.keys(base), ...Object.keys(override)]);
  return Object.fromEntries(
    [...keys].map((key) => [key, Object.hasOwn(override, key) ? merged(base[key], override[key]) : base[key]]),
  );
}

export function withoutNulls(value: unknown): unknown {
  if (!isMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, each]) => (each === null ? [] : [[key, withoutNulls(each)]])),
  );
}

/** Reads the name in `--set db.hosts[0].name=…`. A backslash keeps a dot in a key. */
export function pathIn(name: string): (string | number)[] {
  const segments = [...name.matchAll(/\[(\d+)\]|((?:\\.|[^.[\\])+)/g)];
  return segments.map(([, index, key = '']) => (index === undefined ? key.replace(/\\(.)/g, '$1') : Number(index)));
}

/** Returns nothing if the path does not fit the value, as an index beyond the end of a list does not. */
export function withValueAt(base: unknown, [key, ...rest]: (string | number)[], value: unknown): unknown {
  if (key === undefined) return value;
  if (typeof key === 'string') {
    const fields = isMapping(base) ? base : {};
    const inner = Array.isArray(base)
      ? undefined
      : withValueAt(Object.hasOwn(fields, key) ? fields[key] : undefined, rest, value);
    return inner === undefined ? undefined : { ...fields, [key]: inner };
  }
  const items: unknown[] = Array.isArray(base) ? base : [];
  const inner =
    isMapping(base) || key > Math.min(items.length, MOST_ITEMS) ? undefined : withValueAt(items[key], rest, value);
  return inner === undefined ? undefined : items.toSpliced(key, 1, inner);
}

/** Reads the value in `--set`, where no type is declared: a boolean, null, a whole number, `{a,b}`, or else text. */
export function typed(text: unknown): unknown {
  if (typeof text !== 'string') return text;
  if (/^(true|false|null|0|-?[1-9]\d{0,14})$/i.test(text)) return JSON.parse(text.toLowerCase());
  const list = /^\{(.*)\}$/s.exec(text)?.[1];
  if (list === undefined) return text;
  return list === '' ? [] : list.split(/(?<!\\),/).map((item) => typed(item.replaceAll('\\,', ',')));
}
