import * as z from 'zod';
import { isMapping } from '../protocol/objects.js';
import { InvalidInput, type Path, type Problem } from '../protocol/problems.js';
import { suggestion } from './suggest.js';

export interface Checked<T> {
  value: T;
  problems: Problem[];
}

const TYPE_NAMES: Record<string, string> = {
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

export function parse<T>(schema: z.ZodType<T>, input: unknown, at: Path = []): T {
  const result = schema.safeParse(input, { error: describe });
  if (result.success) return result.data;
  throw new InvalidInput(problemsOf(result.error.issues, at));
}

/**
 * Like {@link parse}, but if the input is valid without its faulty fields, returns the rest with the problems.
 * Later checks can then run too, and the user learns of everything at once.
 */
export function salvage<T>(
  schema: z.ZodType<T>,
  input: unknown,
  at: Path = [],
  mend = (rest: unknown): unknown => rest,
): Checked<T> {
  const first = schema.safeParse(input, { error: describe });
  if (first.success) return { value: first.data, problems: [] };
  const problems = problemsOf(first.error.issues, at);
  const rest = schema.safeParse(
    mend(problems.reduce((value, { path = [] }) => without(value, path.slice(at.length)), input)),
  );
  if (!rest.success) throw new InvalidInput(problems);
  return { value: rest.data, problems };
}

/** Adds later problems, except those that only follow from a field that {@link salvage} left out. */
export function withLaterProblems(earlier: Problem[], later: Problem[]): Problem[] {
  return [...earlier, ...later.filter((problem) => !earlier.some((known) => isWithin(problem, known)))];
}

export function isWithin({ path: part }: Problem, { path: whole }: Problem): boolean {
  return part !== undefined && whole !== undefined && whole.every((key, index) => part[index] === key);
}

function without(value: unknown, [key, ...rest]: Path): unknown {
  if (Array.isArray(value)) return value.map((item: unknown, index) => (index === key ? without(item, rest) : item));
  if (!isMapping(value) || key === undefined || !(key in value)) return value;
  const { [key]: child, ...others } = value;
  return rest.length === 0 ? others : { ...others, [key]: without(child, rest) };
}

function problemsOf(issues: z.core.$ZodIssue[], at: Path): Problem[] {
  return issues.flatMap((issue): Problem[] => {
    const path = [...at, ...(issue.path as Path)];
    if (issue.code === 'unrecognized_keys') {
      const known = issue.message.split(' ');
      return issue.keys.map((key) => ({ path: [...path, key], message: `unknown field${suggestion(key, known)}` }));
    }
    if (issue.code === 'invalid_union') {
      const ofRightType = issue.errors.filter(([first]) => first?.code !== 'invalid_type' || first.path.length > 0);
      if (ofRightType.length === 1) return problemsOf(ofRightType.flat(), path);
    }
    return [{ path, message: issue.message }];
  });
}

/** Messages name types and never values, since a value may be a secret. */
function describe(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required';
  switch (issue.code) {
    case 'unrecognized_keys':
      // Only here is the schema at hand, so the message carries its keys to `problemsOf`.
      return issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape).join(' ') : '';
    case 'invalid_type': {
      const needsQuotes = issue.expected === 'string' && typeof issue.input !== 'object';
      return `must be ${typeName(issue.expected)}, not ${typeOf(issue.input)}${needsQuotes ? '; put it in quotes' : ''}`;
    }
    case 'invalid_value': {
      const values = issue.values.map(String);
      const hint = typeof issue.input === 'string' ? suggestion(issue.input, values) : '';
      return `must be ${values.length > 1 ? 'one of ' : ''}${values.join(', ')}${hint}`;
    }
    case 'too_small':
      return issue.origin === 'number' ? `must be at least ${issue.minimum}` : 'must not be empty';
    case 'too_big':
      return `must be at most ${issue.maximum}`;
    case 'invalid_key':
      return issue.issues[0]?.message;
    case 'invalid_union':
      return `cannot be ${typeOf(issue.input)} of this form`;
    default:
      return undefined;
  }
}

function typeName(type: string): string {
  return TYPE_NAMES[type] ?? `a ${type}`;
}

function typeOf(value: unknown): string {
  if (value === null) return 'empty';
  if (typeof value === 'boolean') return 'a boolean';
  return typeName(Array.isArray(value) ? 'array' : typeof value);
}
