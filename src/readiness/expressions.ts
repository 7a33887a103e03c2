import { Environment, Optional, type ParseResult } from '@marcbachmann/cel-js';
import { LRUCache } from 'lru-cache';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';

const programs = new LRUCache<string, ParseResult>({ max: 500 });
let environment: Environment | undefined;

function cel(): Environment {
  environment ??= withMixedArithmetic(
    new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false }).registerVariable('self', 'map'),
  );
  return environment;
}

/** JSON cannot tell 2.0 from 2, so whether a field is an int or a double may change with its value. */
function withMixedArithmetic(base: Environment): Environment {
  const operations: Record<string, (a: number, b: number) => number> = {
    '+': (a, b) => a + b,
    '-': (a, b) => a - b,
    '*': (a, b) => a * b,
    '/': (a, b) => a / b,
  };
  for (const [operator, operation] of Object.entries(operations)) {
    const handler = (a: unknown, b: unknown): number => operation(Number(a), Number(b));
    base.registerOperator(`int ${operator} double: double`, handler);
    base.registerOperator(`double ${operator} int: double`, handler);
  }
  return base;
}

/** What is wrong with an expression's syntax or types, if anything. */
export function checkExpression(source: string): string | undefined {
  const { valid, error } = cel().check(source);
  return valid ? undefined : summaryOf(error);
}

/** The value of a CEL expression as plain JSON, with the object as `self`. Throws if it has none. */
export function evaluate(source: string, object: KubeObject): unknown {
  try {
    const program = programs.get(source) ?? cel().parse(source);
    programs.set(source, program);
    return toJson(program({ self: toCel(object) }));
  } catch (error) {
    throw new Error(summaryOf(error), { cause: error });
  }
}

/** The library's full message draws the source over several lines. */
function summaryOf(error: unknown): string {
  return isMapping(error) && typeof error.summary === 'string' ? error.summary : messageOf(error);
}

/** Whole numbers become ints, as in Kubernetes' own CEL. Maps, because a field may be named `constructor`. */
function toCel(value: unknown): unknown {
  if (Number.isSafeInteger(value)) return BigInt(value as number);
  if (Array.isArray(value)) return value.map(toCel);
  if (!isMapping(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return new Map(fields.map(([key, field]) => [key, toCel(field)]));
}

function toJson(value: unknown): unknown {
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
