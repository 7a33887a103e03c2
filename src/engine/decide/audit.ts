import type { Approval } from '../../protocol/approvals.js';
import { isMapping } from '../../protocol/objects.js';
import { truncated } from '../../protocol/text.js';
import type { ReleaseRecord } from '../../release/record.js';
import { maskData, MASKED, maskOf } from '../model/mask.js';
import type { Source } from './goal.js';

/** A record holds ten revisions in one Secret. The stored source has each value whole. */
const LONGEST_VALUE = 500;

/** The value of each of a Plan's parameters, given or default, as `history` may show it. */
export function parametersOf({ resource, params = {} }: Source, secrets: string[]): Record<string, unknown> {
  const { spec } = resource as {
    spec?: { parameters?: Record<string, { secret?: boolean; default?: unknown } | null> };
  };
  const mask = maskOf(secrets);
  const shown = (value: unknown, isSecret = false): unknown => {
    if (isSecret && isMapping(value) && 'secretKeyRef' in value) return value;
    if (isSecret || (isMapping(value) && 'decrypted' in value) || secrets.includes(value as string)) return MASKED;
    const masked = maskData(value, mask);
    const text = typeof masked === 'string' ? masked : JSON.stringify(masked ?? null);
    return text.length > LONGEST_VALUE ? truncated(text, LONGEST_VALUE) : masked;
  };
  const declared = Object.entries(isMapping(spec?.parameters) ? spec.parameters : {});
  return Object.fromEntries(
    declared.map(([name, each]) => [
      name,
      shown(Object.hasOwn(params, name) ? params[name] : each?.default, each?.secret),
    ]),
  );
}

export function withApproval(record: ReleaseRecord, runId: string, approval: Approval): ReleaseRecord {
  const added = (approvals: Approval[] = []): Approval[] => [
    ...approvals.filter(({ step }) => step !== approval.step),
    approval,
  ];
  const { destroying } = record;
  if (destroying?.run.runId === runId)
    return { ...record, destroying: { ...destroying, approvals: added(destroying.approvals) } };
  const revisions = record.revisions.map((each) =>
    each.run.runId === runId ? { ...each, approvals: added(each.approvals) } : each,
  );
  return { ...record, revisions };
}

const MOST_FORMER_REVISIONS = 20;

/** After a destroy, revisions count from 1 again. The earlier ones stay for `history`, without their stored data. */
export function withoutRevisions({ destroying, ...record }: ReleaseRecord): ReleaseRecord {
  const ended = record.revisions.map((each) =>
    each === record.revisions.at(-1) ? { ...each, destroyed: destroying } : each,
  );
  return {
    ...record,
    revisions: [],
    formerRevisions: [...(record.formerRevisions ?? []), ...ended].slice(-MOST_FORMER_REVISIONS),
  };
}
