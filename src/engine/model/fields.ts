import { isMapping } from '../../protocol/objects.js';
import type { Path } from '../../protocol/problems.js';
import { bytesOf } from './quantities.js';

export interface FieldChange {
  path: Path;
  /** Absent for a field that is added, and `to` for one that is removed. */
  from?: unknown;
  to?: unknown;
}

/** The fields in which two JSON values differ. Lists are compared by position. */
export function changedFields(from: unknown, to: unknown, path: Path = []): FieldChange[] {
  if (Array.isArray(from) && Array.isArray(to)) {
    const longer = from.length > to.length ? from : to;
    return longer.flatMap((_, index) => changedFields(from[index], to[index], [...path, index]));
  }
  if (isMapping(from ?? to) && isMapping(to ?? from)) {
    const [before, after] = [from ?? {}, to ?? {}] as [Record<string, unknown>, Record<string, unknown>];
    const keys = Object.keys({ ...before, ...after }).sort();
    return keys.flatMap((key) => changedFields(before[key], after[key], [...path, key]));
  }
  return (from ?? undefined) === (to ?? undefined) ? [] : [{ path, from, to }];
}

/** The parts of `value` that one of the shapes has too. Items of a list are matched by name, or else by position. */
export function within(value: unknown, ...shapes: unknown[]): unknown {
  const [lists, mappings] = [shapes.filter((shape) => Array.isArray(shape)), shapes.filter(isMapping)];
  if (Array.isArray(value) && lists.length > 0)
    return value.map((item, index) => within(item, ...lists.map((list) => counterpartIn(list, item, index))));
  if (!isMapping(value) || mappings.length === 0) return value;
  return Object.fromEntries(
    Object.keys(value)
      .filter((key) => mappings.some((shape) => key in shape))
      .map((key) => [key, within(value[key], ...mappings.map((shape) => shape[key]))]),
  );
}

function counterpartIn(list: unknown[], item: unknown, index: number): unknown {
  const nameOf = (each: unknown): unknown => (isMapping(each) ? each.name : undefined);
  if (nameOf(item) === nameOf(list[index])) return list[index];
  return list.find((each) => nameOf(each) === nameOf(item));
}

const HOLDS_QUANTITIES = ['resources', 'hard', 'capacity', 'overhead', 'sizeLimit', 'limits'];

/**
 * A live object as its manifest spells it, for where no dry run can be had. The server rewrites quantities, such as
 * `0.5` to `500m`, and leaves out empty values.
 */
export function spelledAs(live: unknown, manifest: unknown, isQuantity = false): unknown {
  if (Array.isArray(live) && Array.isArray(manifest))
    return live.map((item, index) => spelledAs(item, counterpartIn(manifest, item, index), isQuantity));
  if (isMapping(live) && isMapping(manifest)) {
    const fields = Object.keys({ ...live, ...manifest }).map((key) => {
      return [key, spelledAs(live[key], manifest[key], isQuantity || HOLDS_QUANTITIES.includes(key))] as const;
    });
    return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
  }
  const isLeftOut = live === undefined && ['""', 'false', '0', '[]', '{}', 'null'].includes(JSON.stringify(manifest));
  return isLeftOut || (isQuantity && amountOf(live) === amountOf(manifest)) ? manifest : live;
}

function amountOf(quantity: unknown): number {
  if (typeof quantity !== 'string' && typeof quantity !== 'number') return NaN;
  const [, thousandths] = /^([\d.]+)m$/.exec(String(quantity)) ?? [];
  return thousandths ? Number(thousandths) / 1000 : bytesOf(quantity);
}
