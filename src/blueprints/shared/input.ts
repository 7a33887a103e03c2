import { secretRef, z } from '../../plan/blueprint.js';
import { isMapping } from '../../protocol/objects.js';

export const text = z.string().min(1);
export const port = z.int().min(1).max(65535);
export const pullPolicy = z.enum(['IfNotPresent', 'Always', 'Never', '']);
export const secretValue = z.union([z.string(), secretRef]);
export const stringMap = z.record(z.string(), z.string());
export const objectName = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/, 'must be a name of lower-case letters, digits, dashes and dots');
export const quantity = z.union([
  z.number().min(0),
  z.string().regex(/^(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$/, 'must be a quantity such as 10Gi'),
]);

/** A part of a Kubernetes object that is passed on as it is, for the API server to judge. */
export const verbatim = z.looseObject({});
export const envVars = z.array(z.looseObject({ name: text, value: z.string().optional() }));

/** A field of the upstream resource that would otherwise be called unknown. */
export const unsupported = z.never('is not supported').optional();
/** Likewise a switch, which upstream tools write out as false. */
export const unsupportedSwitch = z.literal(false, 'is not supported').optional();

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
