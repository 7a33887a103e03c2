import { isMapping } from './objects.js';
import { refuse } from './problems.js';
import { listSome, truncated } from './text.js';

// What people send to a running workflow is typed by hand. It is read without zod, which workflows do not load.

export type Field = [type: string, accepts: (value: unknown) => boolean];

export const textField = (most: number): Field => [
  `text of at most ${most} characters`,
  (value) => typeof value === 'string' && value.length <= most,
];

/** Who gives a command and why, as they report it. */
export const REPORTED = { by: textField(253), comment: textField(1000) };

export interface CommandForm {
  /** Such as `an approval`. */
  noun: string;
  usage: string;
  fields: Record<string, Field>;
  /** The field that a string alone stands for. */
  shorthand?: string;
}

/** Strict, because a misspelt field that was ignored could approve more than was meant. */
export function readCommand<Fields>(given: unknown, { noun, usage, fields, shorthand }: CommandForm): Partial<Fields> {
  if (given === undefined || given === null || given === '') return {};
  const request = typeof given === 'string' && shorthand ? { [shorthand]: given } : given;
  if (!isMapping(request)) refuse(`${noun} takes ${usage}`);
  for (const [field, value] of Object.entries(request)) {
    const [type, accepts] =
      new Map(Object.entries(fields)).get(field) ??
      refuse(`${noun} has no field ${quotedName(field)}; it takes ${usage}`);
    if (!accepts(value)) refuse(`${noun}'s ${field} must be ${type}`);
  }
  return request as Partial<Fields>;
}

export function quotedName(name: string): string {
  return JSON.stringify(truncated(name, 253));
}

/** For the reply to an approval of something that is not what waits. */
export function stillWaiting(names: string[]): string {
  return names.length > 0 ? ` Still waiting for approval: ${listSome(names, 10)}.` : '';
}
