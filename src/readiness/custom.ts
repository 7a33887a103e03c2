import { valueAt } from '../collections.js';
import { groupKindOf, groupOf, isBuiltIn, isMapping, type KubeObject, type ObjectRef } from '../protocol/objects.js';
import { DURATION_PATTERN, toMilliseconds } from '../protocol/text.js';
import { attempt, quote } from './expressions.js';
import { KNOWN_KINDS, READY, type KnownKind } from './known-kinds.js';
import { signsOf } from './signs.js';
import {
  because,
  behind,
  conditionIf,
  conditionOf,
  conditionsIn,
  isCurrent,
  statusOf,
  type Condition,
  type Related,
} from './status.js';
import { failed, ready, TAKEN_ON_TRUST, waiting, type Verdict } from './verdict.js';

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

/** The workload whose new pods an object's controller acts on, and how often it looks. */
export function workloadWatchedBy(object: KubeObject): { ref: ObjectRef; intervalMs: number } | undefined {
  const { ref, interval } = KNOWN_KINDS.find((kind) => kind.watches && covers(kind, object))?.watches ?? {};
  const [target, every] = [ref, interval].map((path) => path && valueAt(object, path));
  if (!isMapping(target)) return undefined;
  const { apiVersion = 'apps/v1', kind = '', name = '' } = target as Partial<ObjectRef>;
  const intervalMs = toMilliseconds(DURATION_PATTERN.test(String(every)) ? String(every) : '1m');
  return { ref: { apiVersion, kind, name, namespace: object.metadata.namespace }, intervalMs };
}

function covers({ group, kinds }: KnownKind, { apiVersion, kind }: KubeObject): boolean {
  const own = groupOf(apiVersion);
  return (group.startsWith('*.') ? own.endsWith(group.slice(1)) : own === group) && (kinds?.includes(kind) ?? true);
}

/** How long after its creation an object may be without a status, before it is taken to get none. */
const FIRST_STATUS_MS = 10_000;

/** Conditions that sum up an object's health. The first one present decides, unless something contradicts it. */
const SUMMARIES = ['Ready', 'Available', 'Succeeded', 'Programmed', 'Healthy'];

/** Judges a kind without a rule of its own. */
function byConvention(object: KubeObject, related: Related): Verdict {
  const verdict = byStatus(object);
  if (verdict) return verdict;
  if (isBuiltIn(object.apiVersion)) return ready('exists');
  return awaitingStatus(object, related) ?? ready(TAKEN_ON_TRUST);
}

function summaryOf(object: KubeObject): Condition | undefined {
  return SUMMARIES.map((type) => conditionOf(object, type)).find(Boolean);
}

/** Waiting, if the status, or the condition that sums it up, is of an earlier generation. */
export function staleStatusOf(object: KubeObject): Verdict | undefined {
  return behind(object, statusOf(object).observedGeneration) ?? behind(object, summaryOf(object)?.observedGeneration);
}

/** What the status says by the API conventions and by common habit, if it says anything. */
function byStatus(object: KubeObject): Verdict | undefined {
  const [summary, stale] = [summaryOf(object), staleStatusOf(object)];
  if (stale) return stale;

  const holds = summary?.status === 'True';
  const failure = conditionIf(object, 'Stalled') ?? (holds ? undefined : conditionIf(object, 'Failed'));
  if (failure)
    return behind(object, failure.observedGeneration) ?? failed(because(failure.type.toLowerCase(), failure));
  const reconciling = conditionIf(object, 'Reconciling');
  if (reconciling) return waiting(because('reconciling', reconciling));

  if (summary && !holds) {
    const message = because(`${summary.type} is ${summary.status}`, summary);
    // Succeeded is Unknown while the work runs, so False is final.
    return summary.type === 'Succeeded' && summary.status === 'False' ? failed(message) : waiting(message);
  }
  // A bad sign never fails the step: whether the controller will try again is known only kind by kind.
  const signs = signsOf(object, summary?.type === 'Ready' || summary?.type === 'Succeeded');
  const bad = signs.find(({ isGood }) => !isGood);
  if (bad) return waiting(bad.message);
  return summary ? ready(`${summary.type} is True`) : signs[0] && ready(signs[0].message);
}

/** A status subresource, or a list of conditions that is still empty, suggests that a controller will report. */
function awaitingStatus(object: KubeObject, { hasStatusSubresource, now }: Related): Verdict | undefined {
  const { conditions, ...others } = statusOf(object);
  const isExpected = Array.isArray(conditions)
    ? conditions.length === 0
    : hasStatusSubresource && Object.keys(others).length === 0;
  if (!isExpected) return undefined;
  const verdict = waiting('its controller has not yet written a status');
  if (now === undefined) return verdict;
  const age = now - Date.parse(object.metadata.creationTimestamp ?? '');
  // The API server's clock may be ahead of ours, which must not make the wait a long one.
  return Math.abs(age) < FIRST_STATUS_MS ? { ...verdict, expiresAt: now - age + FIRST_STATUS_MS } : undefined;
}
