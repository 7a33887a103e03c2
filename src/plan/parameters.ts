import { isMapping } from '../protocol/objects.js';
import { InvalidInput, type Path, type Problem } from '../protocol/problems.js';
import { parse } from './issues.js';
import { parametersSchema, secretRef, type Parameter, type SecretRef } from './schema.js';
import { bytesOf, type SizeLimit } from './size.js';
import { suggestion } from './suggest.js';

export type ParameterValue = string | number | boolean | SecretRef;
export type ParameterValues = Map<string, ParameterValue>;

/** A given value that is secret whatever the Plan declares, because it came from an encrypted file. */
export interface DecryptedValue {
  decrypted: unknown;
}

export function isDecrypted(given: unknown): given is DecryptedValue {
  return isMapping(given) && 'decrypted' in given;
}

const AT: Path = ['spec', 'parameters'];

/** Each declared parameter's value. Strings, as `--set` gives them, are converted to the declared type. */
export function resolveParameters(declarations: unknown, given: Record<string, unknown> = {}): ParameterValues {
  const declared = parse(parametersSchema, declarations ?? {}, AT);
  const names = Object.keys(declared);
  const problems: Problem[] = Object.keys(given)
    .filter((name) => !names.includes(name))
    .map((name) => ({ path: AT, message: `"${name}" was set but is not declared${suggestion(name, names)}` }));
  const values: ParameterValues = new Map();
  for (const [name, parameter] of Object.entries(declared)) {
    const chosen = Object.hasOwn(given, name) ? given[name] : parameter.default;
    const raw = isDecrypted(chosen) ? chosen.decrypted : chosen;
    const value = convert(raw, parameter);
    const refuse = (message: string): number => problems.push({ path: [...AT, name], message });
    if (raw === undefined) refuse(`has no default, and was not set (--set ${name}=VALUE)`);
    else if (value === undefined)
      refuse(`must be of type ${parameter.type}${parameter.type === 'string' ? '; put it in quotes' : ''}`);
    else if (parameter.enum?.every((allowed) => allowed !== value))
      refuse(`must be one of ${parameter.enum.join(', ')}`);
    else values.set(name, value);
  }
  if (problems.length > 0) throw new InvalidInput(problems);
  return values;
}

/** The texts and numbers among given values that came from encrypted files. */
export function decryptedAmong(given: Record<string, unknown> = {}): string[] {
  return Object.values(given)
    .flatMap((value) => (isDecrypted(value) ? [value.decrypted] : []))
    .filter((value) => typeof value === 'number' || (typeof value === 'string' && value !== ''))
    .map(String);
}

function convert(raw: unknown, { type, secret }: Parameter): ParameterValue | undefined {
  if (secret && isMapping(raw)) return secretRef.safeParse(raw).data;
  // A number is not taken for a string: YAML has already turned the tag 1.10 into 1.1.
  if (type === 'string') return typeof raw === 'string' ? raw : undefined;
  if (type === 'boolean') return [true, false].find((value) => raw === value || raw === String(value));
  const number = typeof raw === 'string' && /^-?\d+(\.\d+)?$/.test(raw) ? Number(raw) : raw;
  return typeof number === 'number' && (type === 'number' || Number.isSafeInteger(number)) ? number : undefined;
}

export interface SubstituteOptions {
  /** The word before the dot in a placeholder. */
  scope?: string;
  /** Told of each placeholder that is left as it is because its name is not declared. */
  onUndeclared?: (name: string, path: Path) => void;
  /** Told of how much each value adds. */
  limit?: Pick<SizeLimit, 'add'>;
}

/**
 * Replaces `${params.NAME}` in every string and key of parsed data. A placeholder that is a whole string keeps
 * its value's type. `$${params.NAME}` stands for the placeholder's own text.
 */
export function substitute<T>(data: T, values: ParameterValues, options: SubstituteOptions = {}): T {
  if (values.size === 0) return data;
  const placeholder = new RegExp(String.raw`(\$?)\$\{${options.scope ?? 'params'}\.([\w-]+)\}`, 'g');

  const sizes = new Map([...values].map(([name, value]) => [name, bytesOf(value)]));
  const count = (name: string, match: string, path: Path): void =>
    options.limit?.add((sizes.get(name) ?? 0) - match.length, path);

  const inText = (text: string, path: Path): string =>
    text.replace(placeholder, (match, escape: string, name: string) => {
      const value = values.get(name);
      if (value === undefined) options.onUndeclared?.(name, path);
      if (value === undefined || escape) return value === undefined ? match : match.slice(1);
      count(name, match, path);
      if (typeof value !== 'object') return String(value);
      throw new InvalidInput([{ path, message: `"${name}" refers to a Secret, so it must be the whole value` }]);
    });

  const visit = (value: unknown, path: Path): unknown => {
    if (typeof value === 'string') {
      const [first] = value.matchAll(placeholder);
      if (!first) return value;
      const [match, escape, name = ''] = first;
      const whole = match === value && !escape ? values.get(name) : undefined;
      if (whole === undefined) return inText(value, path);
      count(name, match, path);
      return whole;
    }
    if (Array.isArray(value)) return value.map((item, index) => visit(item, [...path, index]));
    if (!isMapping(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [inText(key, path), visit(item, [...path, key])]),
    );
  };
  return visit(data, []) as T;
}
