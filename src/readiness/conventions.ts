import type { KubeObject } from '../protocol/objects.js';
import { because, behind, conditionIf, conditionOf, statusOf } from './status.js';
import { failed, ready, waiting, type Verdict } from './verdict.js';

/** Conditions that sum up an object's health. The first one present decides. */
const SUMMARIES = ['Ready', 'Available', 'Succeeded', 'Programmed', 'Healthy'];

/** Judges a kind without a rule of its own by the API conventions. */
export function byConvention(object: KubeObject): Verdict {
  const summary = SUMMARIES.map((type) => conditionOf(object, type)).find(Boolean);
  const stale = behind(object, statusOf(object).observedGeneration) ?? behind(object, summary?.observedGeneration);
  if (stale) return stale;

  const holds = summary?.status === 'True';
  const failure = conditionIf(object, 'Stalled') ?? (holds ? undefined : conditionIf(object, 'Failed'));
  if (failure)
    return behind(object, failure.observedGeneration) ?? failed(because(failure.type.toLowerCase(), failure));
  const reconciling = conditionIf(object, 'Reconciling');
  if (reconciling) return waiting(because('reconciling', reconciling));

  if (!summary) return ready('exists');
  if (holds) return ready(`${summary.type} is True`);
  const message = because(`${summary.type} is ${summary.status}`, summary);
  // Succeeded is Unknown while the work runs, so False is final.
  return summary.type === 'Succeeded' && summary.status === 'False' ? failed(message) : waiting(message);
}

/** For kinds that are known to get a Ready condition. */
export function byReadyCondition(object: KubeObject): Verdict {
  const verdict = byConvention(object);
  return verdict.state === 'ready' && !conditionOf(object, 'Ready') ? waiting('has no Ready condition yet') : verdict;
}
