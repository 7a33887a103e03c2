import { Optional } from '@marcbachmann/cel-js';
import { isMapping } from '../protocol/objects.js';

/** Whole numbers become ints, as in Kubernetes' own CEL. Maps, because a field may be named `constructor`. */
export function toCel(value: unknown): unknown {
  if (Number.isSafeInteger(value)) return BigInt(value as number);
  if (Array.isArray(value)) return value.map(toCel);
  if (!isMapping(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return new Map(fields.map(([key, field]) => [key, toCel(field)]));
}

export function toJson(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(toJson);
  if (value instanceof Optional) return value.hasValue() ? toJson(value.value()) : null;
  if (value instanceof Date) return value.toISOString();
  if (ArrayBuffer.isView(value)) return Buffer.from(value as Uint8Array).toString('base64');
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, field]) => [String(key), toJson(field)]));
  if (value.toString === Object.prototype.toString) return toJson(new Map(Object.entries(value)));
  // What is left are the library's own classes: unsigned ints, durations and types.
  const primitive: unknown = value.valueOf();
  return typeof primitive === 'bigint' ? toJson(primitive) : (value as { toString(): string }).toString();
}
