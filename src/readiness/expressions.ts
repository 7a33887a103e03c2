import { Expressions } from '../cel/expressions.js';
import type { KubeObject } from '../protocol/objects.js';

const overObject = new Expressions({ self: 'map' });

/** What is wrong with an expression's syntax or types, if anything. */
export function checkExpression(source: string): string | undefined {
  return overObject.check(source);
}

/** The value of a CEL expression as plain JSON, with the object as `self`. Throws if it has none. */
export function evaluate(source: string, object: KubeObject): unknown {
  return overObject.evaluate(source, { self: object });
}

/** An error is no verdict: the field that is missing now may be written later. */
export function attempt(source: string, object: KubeObject): { value?: unknown; error?: unknown } {
  try {
    return { value: evaluate(source, object) };
  } catch (error) {
    return { error };
  }
}

export function quote(source: string): string {
  return `\`${source.trim().replace(/\s+/g, ' ')}\``;
}
