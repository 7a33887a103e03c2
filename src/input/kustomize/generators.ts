import type { Parameters } from '../parameters.js';
import { refusal, type Locator } from '../../plan/sourced.js';

/** Something that a configMapGenerator or a secretGenerator reads. */
export interface Source {
  parameters: Parameters;
  isForSecret: boolean;
  locate: Locator;
}

/** A ConfigMap's text reaches the worker as text, where it must not be filled in a second time. */
export function fillText(text: string, { parameters, isForSecret, locate }: Source): string {
  const filled = String(parameters.fill(text, locate));
  return isForSecret ? filled : parameters.escape(filled);
}

/** kustomize drops one pair of quotes around a literal's value, which must not be the parameter's own. */
export function fillLiteral(literal: string, source: Source): string {
  if (fillText(literal, source) === literal) return literal;
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(literal) ?? [];
  if (key === undefined || value === undefined) return fillText(literal, source);
  return `${fillText(key, source)}="${fillText(value.replace(/^(["'])(.*)\1$/s, '$2'), source)}"`;
}

export function fillEnv(text: string, source: Source): string {
  return text.replace(/^[^#\r\n][^\r\n]*/gm, (line) => {
    const filled = fillText(line, source);
    if (!/[\r\n]/.test(filled)) return filled;
    throw refusal(source.locate, 'an env file cannot hold a parameter with a line break; use "literals" or "files"');
  });
}

export function valuesOfEnv(text: string): string[] {
  return [...text.matchAll(/^[^#=\n]+=(.+)$/gm)].map(([, value = '']) => value);
}
