import { isMapping } from '../../protocol/objects.js';
import { MAX_ALIASED_VALUES, MAX_BYTES, MAX_DEPTH, TOO_ALIASED, TOO_DEEP } from '../limits.js';

/**
 * For kubectl, `<<` overrides the keys above it, so the order of keys matters. Marking each with its offset keeps
 * that order, which an object would not do for repeated or numeric keys.
 */
export const markKey = (key: string, offset: number): string => `\0${offset}:${key}`;
export const markMerge = (offset: number): string => `\0${offset}<`;
const MARK = /^\0(\d+)([:<])/;

type Refuse = (offset: number, message: string) => Error;

/** Replaces aliases by copies and carries out merges. One instance serves a whole file, to bound its growth. */
export class Expander {
  private values = 0;
  private characters = 0;

  expand(root: unknown, refuse: Refuse): unknown {
    const seen = new Set<object>();
    const copy = (value: unknown, depth: number, aliased: boolean): unknown => {
      if (typeof value === 'string') this.characters += value.length;
      if (aliased) this.values++;
      if (this.values > MAX_ALIASED_VALUES || this.characters > MAX_BYTES) throw refuse(0, TOO_ALIASED);
      if (typeof value !== 'object' || value === null) return value;
      if (depth >= MAX_DEPTH) throw refuse(0, `${TOO_DEEP}, or an alias stands inside its own anchor`);

      const repeated = aliased || seen.has(value);
      seen.add(value);
      if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1, repeated));
      const entries: [string, unknown][] = [];
      for (const [key, field] of Object.entries(value)) {
        const [mark = '', offset, kind] = MARK.exec(key) ?? [];
        const copied = copy(field, depth + 1, repeated);
        this.characters += key.length - mark.length;
        if (kind === '<') merge(entries, copied, () => refuse(Number(offset), '<< takes a mapping or a list of them'));
        else entries.push([key.slice(mark.length), copied]);
      }
      return Object.fromEntries(entries);
    };
    return copy(root, 0, false);
  }
}

/** Of several sources, the first wins. */
function merge(entries: [string, unknown][], sources: unknown, refusal: () => Error): void {
  for (const source of [sources].flat().reverse()) {
    if (!isMapping(source)) throw refusal();
    for (const entry of Object.entries(source)) entries.push(entry);
  }
}
