import { isDeepStrictEqual } from 'node:util';
import { FIELD_MANAGER, isMapping, type KubeObject } from '../../protocol/objects.js';
import type { Path } from '../../protocol/problems.js';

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
  return thousandths ? Number(thousandths) / 1000 : quantityOf(quantity);
}

const POWERS = 'KMGTPE';

/** The value of a Kubernetes quantity such as `5Gi`, `500M` or `1e9`. NaN if it is none. */
export function quantityOf(quantity: unknown): number {
  const [, amount, prefix = '', binary] = /^(.*?)([kKMGTPE]?)(i?)$/.exec(String(quantity)) ?? [];
  return Number(amount) * (prefix ? (binary ? 1024 : 1000) ** (POWERS.indexOf(prefix.toUpperCase()) + 1) : 1);
}

/** True only if applying the manifest is sure to change nothing. Otherwise the server must be asked. */
export function isPlainlyIntact(live: KubeObject, { status, ...manifest }: KubeObject): boolean {
  const others = live.metadata.managedFields?.filter((each) => each.manager !== FIELD_MANAGER && !each.subresource);
  return !others?.length && contains(live, manifest);
}

/** Whether `actual` has all that `wanted` has. It may have more, since the server adds defaults. */
export function contains(actual: unknown, wanted: unknown): boolean {
  if (wanted === null || wanted === undefined) return true;
  if (Array.isArray(wanted)) {
    const items: unknown = actual ?? [];
    return (
      Array.isArray(items) && items.length === wanted.length && wanted.every((item, i) => contains(items[i], item))
    );
  }
  if (!isMapping(wanted)) return actual === wanted;
  const fields = actual ?? {};
  return isMapping(fields) && Object.entries(wanted).every(([key, value]) => contains(fields[key], value));
}

/** Whether the dry run of a manifest left an object as it was read. If others wrote in between, only the manifest's fields can tell. */
export function isNoOp(tried: KubeObject, live: KubeObject, manifest: KubeObject): boolean {
  const isSameVersion = tried.metadata.resourceVersion === live.metadata.resourceVersion;
  const [after, before] = [tried, live].map(contentOf).map((each) => (isSameVersion ? each : within(each, manifest)));
  return isDeepStrictEqual(after, before);
}

/** An object without what the server keeps for itself. */
export function contentOf({ status, metadata, ...rest }: KubeObject): KubeObject {
  const { managedFields, resourceVersion, generation, uid, creationTimestamp, ...written } = metadata;
  return { ...rest, metadata: written };
}
