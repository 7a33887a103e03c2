import { groupKindOf, groupOf, type KubeObject } from '../protocol/objects.js';
import { byConvention, byStatus } from './conventions.js';
import { attempt, quote } from './expressions.js';
import { KNOWN_KINDS, READY, type KnownKind } from './known-kinds.js';
import { because, behind, conditionOf, conditionsIn, isCurrent, statusOf, type Related } from './status.js';
import { failed, ready, waiting, type Verdict } from './verdict.js';

/** Judges a kind that has no rule in code: by the table if it is there, and by the general rules in any case. */
export function byKnownKind(object: KubeObject, related: Related): Verdict {
  const rule = KNOWN_KINDS.find((each) => covers(each, object));
  if (!rule) return byConvention(object, related);
  const status = statusOf(object);
  const stale = behind(object, status.observedGeneration);
  if (stale) return stale;

  const subject = { ...object, status: { ...status, conditions: conditionsIn(status) } };
  const general = byStatus(object);
  const objection = general?.state === 'ready' ? undefined : general;
  if (rule.failed && attempt(rule.failed, subject).value === true) {
    const message = objection?.message ?? because(`${quote(rule.failed)} is true`, status);
    // The failure may be that of the very generation which this deploy mends.
    return isCurrent(object) ? failed(message) : waiting(message);
  }
  if (objection) return objection;
  if (!rule.ready || attempt(rule.ready, subject).value === true)
    return general ?? ready('meets the rule for its kind');
  if (rule.ready === READY && !conditionOf(object, 'Ready')) return waiting('has no Ready condition yet');
  return waiting(
    Object.keys(status).length === 0
      ? 'its controller has not yet written a status'
      : `${quote(rule.ready)} is not yet true`,
  );
}

/** Whether objects of a kind do their work once, as a Job does. */
export function runsOnce(object: KubeObject): boolean {
  if (['Job.batch', 'Pod'].includes(groupKindOf(object))) return true;
  return KNOWN_KINDS.some((kind) => kind.runsToCompletion && covers(kind, object));
}

function covers({ group, kinds }: KnownKind, { apiVersion, kind }: KubeObject): boolean {
  const own = groupOf(apiVersion);
  return (group.startsWith('*.') ? own.endsWith(group.slice(1)) : own === group) && (kinds?.includes(kind) ?? true);
}
