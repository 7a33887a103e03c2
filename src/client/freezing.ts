import { z } from 'zod';
import { parse } from '../plan/issues.js';
import type { Freeze } from '../protocol/failures.js';
import { OPTIONS } from '../protocol/options.js';
import { refuse } from '../protocol/problems.js';
import { DURATION_PATTERN, toMilliseconds } from '../protocol/text.js';

export interface FreezeRequest {
  reason: string;
  /** A time such as `2027-01-04T08:00Z`, or a duration from now. Without it, the freeze lasts until it is lifted. */
  until?: string;
  by?: string;
}

/** Throws `InvalidInput`. */
export function freezeOf({ reason, until, by }: FreezeRequest): Omit<Freeze, 'namespace'> {
  const given = parse(OPTIONS.breakFreeze.schema, reason, ['reason']);
  return { reason: given, by, since: new Date().toISOString(), until: until === undefined ? undefined : timeIn(until) };
}

function timeIn(text: string): string {
  const isTime = z.iso.datetime({ offset: true, local: true }).or(z.iso.date()).safeParse(text).success;
  const time = new Date(DURATION_PATTERN.test(text) ? Date.now() + toMilliseconds(text) : isTime ? text : NaN);
  if (Number.isNaN(time.getTime()))
    refuse('must be a time such as 2027-01-04T08:00Z, or a duration such as 2h', ['until']);
  if (time.getTime() <= Date.now()) refuse('has passed already', ['until']);
  return time.toISOString().replace(/\.\d+Z$/, 'Z');
}
