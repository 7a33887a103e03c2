import { isDeepStrictEqual } from 'node:util';
import { Expressions } from '../cel/expressions.js';
import { asJson, valueAt } from '../collections.js';
import { isMapping } from '../protocol/objects.js';
import { InvalidInput, messageOf, refuse, type Path, type Problem } from '../protocol/problems.js';
import { parse } from './issues.js';
import { bytesOf, type SizeLimit } from './limits.js';
import { merged, pathIn, typed, withoutNulls, withValueAt } from './merging.js';
import { parametersSchema, secretRef, type Parameter, type SecretRef } from './schema.js';
import { hasReference } from './step-outputs.js';
import { suggestion } from './suggest.js';

export type ParameterValue = string | number | boolean | SecretRef | unknown[] | Record<string, unknown>;
export type ParameterValues = Map<string, ParameterValue>;

/** A given value that is secret whatever the Plan declares, because it came from an encrypted file. */
export interface DecryptedValue {
  decrypted: unknown;
}

export function isDecrypted(given: unknown): given is DecryptedValue {
  return isMapping(given) && 'decrypted' in given;
}

/** A given value itself, whether or not it was decrypted. */
export function bare(given: unknown): unknown {
  return isDecrypted(given) ? given.decrypted : given;
}

const AT: Path = ['spec', 'parameters'];

export const GATHER_AGAIN = 'give the new value to "falsework deploy" or "falsework input", with the files';

export function isSecretRef(value: unknown): value is SecretRef {
  return isMapping(value) && secretRef.safeParse(value).success;
}

/**
 * Each declared parameter's value. Strings, as `--set` gives them, are converted to the declared type. A given name may
 * go on into a list or a map, as `db.hosts[0]` does.
 */
export function resolveParameters(declarations: unknown, given: Record<string, unknown> = {}): ParameterValues {
  const declared = parse(parametersSchema, declarations ?? {}, AT);
  const names = Object.keys(declared);
  const settings = Object.entries(given).map(([key, value]) => ({ key, path: pathIn(key), value: bare(value) }));
  const problems: Problem[] = settings
    .filter(({ path }) => !names.includes(String(path[0])))
    .map(({ key }) => ({ path: AT, message: `"${key}" was set but is not declared${suggestion(key, names)}` }));
  const values: ParameterValues = new Map();
  for (const [name, parameter] of Object.entries(declared)) {
    const refuse = (message: string): number => problems.push({ path: [...AT, name], message });
    let raw: unknown = parameter.default;
    for (const {
      key,
      path: [root, ...inner],
      value,
    } of settings) {
      if (root !== name || value === undefined) continue;
      const next = inner.length > 0 ? withValueAt(raw, inner, typed(value)) : merged(raw, parsed(value, parameter));
      if (next === undefined) refuse(`has no place for "${key}"`);
      else raw = next;
    }
    const value = convert(raw, parameter);
    if (raw === undefined) refuse(`has no default, and was not set (--set ${name}=VALUE)`);
    else if (value === undefined)
      refuse(`must be of type ${parameter.type}${parameter.type === 'string' ? '; put it in quotes' : ''}`);
    else if (!hasReference(value) && parameter.enum?.every((allowed) => allowed !== value))
      refuse(`must be one of ${parameter.enum.join(', ')}`);
    else if (parameter.gatheredWith !== undefined && !isDeepStrictEqual(asJson(parameter.gatheredWith), asJson(value)))
      refuse(`had another value when the files were read, which is in a kustomization or a path; ${GATHER_AGAIN}`);
    else values.set(name, value);
  }
  if (problems.length > 0) throw new InvalidInput(problems);
  return values;
}

/** The given parameter that a problem of `resolveParameters` is about, so that it can be shown where it was written. */
export function givenKeyIn({ path = [], message }: Problem, given: Record<string, unknown> = {}): string | undefined {
  if (!AT.every((part, index) => path[index] === part) || path.length > AT.length + 1) return undefined;
  const name = path[AT.length];
  return Object.keys(given).find((key) => (name ? pathIn(key)[0] === name : message.startsWith(`"${key}" `)));
}

/** The texts and numbers among given values that came from encrypted files. */
export function decryptedAmong(given: Record<string, unknown> = {}): string[] {
  return Object.values(given).flatMap((value) => (isDecrypted(value) ? leavesOf(value.decrypted) : []));
}

/** The texts and numbers of the parameters that are declared secret, or were decrypted. */
export function secretsAmong(
  declarations: unknown,
  values: ParameterValues,
  given?: Record<string, unknown>,
): string[] {
  const declared = Object.entries((declarations ?? {}) as Record<string, Parameter>);
  const secret = declared.flatMap(([name, parameter]) =>
    parameter.secret ? [values.get(name), parameter.default] : [],
  );
  return [...secret.flatMap(leavesOf), ...decryptedAmong(given)];
}

export function leavesOf(value: unknown): string[] {
  if (typeof value === 'number' || (typeof value === 'string' && value !== '')) return [String(value)];
  return typeof value === 'object' && value !== null && !isSecretRef(value)
    ? Object.values(value).flatMap(leavesOf)
    : [];
}

/** On the command line, a whole list or map is JSON, or for a list `{a,b}`. */
export function parsed(value: unknown, { type }: Pick<Parameter, 'type'>): unknown {
  if (typeof value !== 'string' || (type !== 'array' && type !== 'object')) return value;
  if (type === 'array' && value.startsWith('{')) return typed(value);
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

function convert(raw: unknown, { type, secret }: Parameter): ParameterValue | undefined {
  // A module may be given another step's output, whose type is not known yet.
  if ((secret && isSecretRef(raw)) || hasReference(raw)) return raw as ParameterValue;
  if (type === 'array') return Array.isArray(raw) ? raw : undefined;
  if (type === 'object') return isMapping(raw) ? raw : undefined;
  // A number is not taken for a string: YAML has already turned the tag 1.10 into 1.1.
  if (type === 'string') return typeof raw === 'string' ? raw : undefined;
  if (type === 'boolean') return [true, false].find((value) => typed(raw) === value);
  const number = typeof raw === 'string' && /^-?\d+(\.\d+)?$/.test(raw) ? Number(raw) : raw;
  return typeof number === 'number' && (type === 'number' || Number.isSafeInteger(number)) ? number : undefined;
}

export interface SubstituteOptions {
  /** The word before the dot in a placeholder. */
  scope?: string;
  /** Told of each placeholder that is left as it is because its name is not declared. */
  onUndeclared?: (name: string, path: Path, text: string) => void;
  /** Nothing is substituted after this, so an escape counts before a name that is not declared too. */
  isLast?: boolean;
  /** Told of how much each value adds. */
  limit?: Pick<SizeLimit, 'add'>;
  /** What a value becomes in its place. By default, a null in a map removes its key. */
  fit?: (value: unknown, path: Path, name: string) => unknown;
}

/** Matches the escape if there is one, the name, and the fields after it. */
export function placeholdersOf(scope = 'params'): RegExp {
  return new RegExp(String.raw`(\$?)\$\{${scope}\.([\w-]+)((?:\.[\w-]+)*)\}`, 'g');
}

/**
 * Replaces `${params.NAME}` and `${params.NAME.FIELD}` in every string and key of parsed data. A placeholder that is a whole string keeps
 * its value's type. `$${params.NAME}` stands for the placeholder's own text.
 */
export function substitute<T>(data: T, values: ParameterValues, options: SubstituteOptions = {}): T {
  if (values.size === 0) return data;
  const placeholder = placeholdersOf(options.scope);
  const sizes = new Map<unknown, number>();

  /** Nothing if the placeholder is only text. */
  const valueOf = (
    [match, escape, name = '', fields = '']: (string | undefined)[],
    path: Path,
    text: string,
  ): unknown => {
    const root = values.get(name);
    if (root === undefined && escape && options.isLast) return match?.slice(1);
    if (root === undefined) options.onUndeclared?.(name, path, text);
    if (root === undefined || (fields && (typeof root !== 'object' || isSecretRef(root)))) return undefined;
    if (escape) return match?.slice(1);
    const found = valueAt(root, fields.split('.').slice(1));
    const value = options.fit ? options.fit(found, path, name) : (withoutNulls(found) ?? undefined);
    if (value === undefined) throw new InvalidInput([{ path, message: `"${name}" has no field "${fields.slice(1)}"` }]);
    if (!sizes.has(found)) sizes.set(found, bytesOf(value));
    options.limit?.add((sizes.get(found) ?? 0) - (match?.length ?? 0), path);
    return value;
  };

  const inText = (text: string, path: Path): string =>
    text.replace(placeholder, (...match: string[]) => {
      const value = valueOf(match, path, text) ?? match[0];
      if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean') return String(value);
      const what = isSecretRef(value) ? 'refers to a Secret' : 'is a list or a map';
      throw new InvalidInput([{ path, message: `"${match[2]}${match[3]}" ${what}, so it must be the whole value` }]);
    });

  const visit = (value: unknown, path: Path): unknown => {
    if (typeof value === 'string') {
      const [first] = value.matchAll(placeholder);
      if (!first) return value;
      return first[0] === value ? (valueOf(first, path, value) ?? value) : inText(value, path);
    }
    if (Array.isArray(value)) return value.map((item, index) => visit(item, [...path, index]));
    if (!isMapping(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [inText(key, path), visit(item, [...path, key])]),
    );
  };
  return visit(data, []) as T;
}

const overParameters = new Expressions({ params: 'map' });

/** Whether a step's `when` holds. One that has no answer is refused, since taking it for false would prune the step. */
export function holds(when: string | boolean | undefined, values: ParameterValues, path: Path): boolean {
  if (typeof when !== 'string') return when ?? true;
  const cannot = (message: string): never => refuse(message, path);
  const fault = overParameters.check(when);
  if (fault) cannot(`is not valid CEL: ${fault}`);
  const early = [...values].find(
    ([name, value]) => new RegExp(`params\\W+${name}(?![\\w-])`).test(when) && hasReference(JSON.stringify(value)),
  );
  if (early) cannot(`must be known before the deploy, and "${early[0]}" is another step's output`);
  let value: unknown;
  try {
    value = overParameters.evaluate(when, { params: withoutNulls(Object.fromEntries(values)) });
  } catch (error) {
    cannot(`has no value:  ${messageOf(error)}`);
  }
  return typeof value === 'boolean' ? value : cannot('must give true or false');
}
