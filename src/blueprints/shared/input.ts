import { secretRef, z } from '../../plan/blueprint.js';

export const text = z.string().min(1);
export const port = z.int().min(1).max(65535);
export const pullPolicy = z.enum(['IfNotPresent', 'Always', 'Never', '']);
export const secretValue = z.union([z.string(), secretRef]);

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A key without a value means "not set", as it does to the API server. */
export function withoutNulls(mapping: Record<string, unknown>): Record<string, unknown> {
  const clean = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(clean);
    return isMapping(value) ? withoutNulls(value) : value;
  };
  const entries = Object.entries(mapping).filter(([, value]) => value !== null);
  return Object.fromEntries(entries.map(([key, value]) => [key, clean(value)]));
}

/** The secret values that are written out, as opposed to referred to. */
export function literals(...values: unknown[]): string[] {
  return values.filter((value): value is string => typeof value === 'string' && value !== '');
}

/** Each item whose key an earlier item has, paired with that earlier item. */
export function duplicates<T>(items: T[], keyOf: (item: T) => string): [later: T, first: T][] {
  const seen = new Map<string, T>();
  return items.flatMap((item): [T, T][] => {
    const first = seen.get(keyOf(item));
    if (first !== undefined) return [[item, first]];
    seen.set(keyOf(item), item);
    return [];
  });
}
