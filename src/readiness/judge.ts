import { TooCostly } from '../cel/cost.js';
import type { KubeObject } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { staleStatusOf } from './custom.js';
import { attempt, quote } from './expressions.js';
import { beingDeleted, readinessOf } from './kinds.js';
import type { Related } from './status.js';
import { failed, ready, waiting, type Verdict } from './verdict.js';

/** Judges an object by a user's CEL rule. Without a `ready` expression, the built-in rule says when it is ready. */
export function judge(
  object: KubeObject,
  rule: { ready?: string; failed?: string } | undefined,
  related?: Related,
): Verdict {
  if (!rule?.ready && !rule?.failed) return readinessOf(object, related);
  const untrusted = beingDeleted(object) ?? staleStatusOf(object);
  if (untrusted) return untrusted;

  if (rule.failed) {
    const { value, error } = attempt(rule.failed, object);
    if (error instanceof TooCostly) return failed(`${quote(rule.failed)}: ${error.message}`);
    if (value === true) return failed(`${quote(rule.failed)} is true`);
  }
  if (!rule.ready) return readinessOf(object, related);

  const { value, error } = attempt(rule.ready, object);
  if (error instanceof TooCostly) return failed(`${quote(rule.ready)}: ${error.message}`);
  if (error) return waiting(`${quote(rule.ready)} has no value yet: ${messageOf(error)}`);
  if (value === true) return ready(`${quote(rule.ready)} is true`);
  if (value === false || value === null) return waiting(`${quote(rule.ready)} is not yet true`);
  return failed(`${quote(rule.ready)} must give true or false, but gives a value of type ${typeof value}`);
}
