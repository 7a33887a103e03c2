import { isSecret } from '../../plan/late-values.js';
import type { KubeObject } from '../../protocol/objects.js';
import { formatPath } from '../../protocol/problems.js';
import type { ChangeList, ListedChange } from '../../protocol/progress.js';
import { truncated } from '../../protocol/text.js';
import { changedFields, type FieldChange } from '../model/fields.js';
import { maskData, type Mask } from '../model/mask.js';
import { contentOf } from './drift.js';
import type { DetailedChange, DetailedStep } from './preview.js';

/** The list is in the history, which is not to grow with a release's size. */
const MOST = { changes: 40, fields: 6, value: 80, path: 160 };
/** Our own marks, and annotations that others keep up. */
const BOOKKEEPING =
  /^(falsework\.dev\/(release|digest|config-digest|run)|kubectl\.kubernetes\.io\/last-applied|deployment\.kubernetes\.io\/|deprecated\.daemonset)/;

/** What a run changes, for its page and its approvers. If not all fits, deletions and gated steps are what stays. */
export function changeListOf(steps: DetailedStep[], gated: ReadonlySet<string>, mask: Mask): ChangeList {
  const all = steps.flatMap(({ name, changes }) => changes.map((change) => ({ step: name, ...change })));
  const rank = ({ step, action }: ListedChange): number =>
    action === 'delete' || action === 'replace' ? 0 : gated.has(step) ? 1 : 2;
  const shown = new Set(all.toSorted((a, b) => rank(a) - rank(b)).slice(0, MOST.changes));
  const listed = ({ before, after, note, ...change }: DetailedChange & { step: string }): ListedChange => {
    const isEdit = before && after && (change.action === 'update' || change.action === 'adopt');
    return {
      ...change,
      note: note && truncated(note, MOST.path),
      ...(isEdit && { fields: describeFields(before, after, mask) }),
    };
  };
  return { listed: all.filter((change) => shown.has(change)).map(listed), total: all.length };
}

/** `spec.replicas: 2 → 3`. Of a Secret, and of long values, it says only that they change. */
export function describeFields(before: KubeObject, after: KubeObject, mask: Mask): string[] {
  const fields = changedFields(contentOf(before), contentOf(after)).filter(
    ({ path }) => !BOOKKEEPING.test(String(path.at(-1))),
  );
  const describe = ({ path, from, to }: FieldChange): string => {
    const name = truncated(formatPath(path.map((key) => (typeof key === 'string' ? mask(key) : key))), MOST.path);
    const [old, next] = [from, to].map((value) =>
      value === undefined ? 'nothing' : JSON.stringify(maskData(value, mask)),
    );
    const isShown = !isSecret(after) && old !== next && Math.max(old?.length ?? 0, next?.length ?? 0) <= MOST.value;
    return isShown
      ? `${name}: ${old} → ${next}`
      : `${name}: ${from === undefined ? 'added' : to === undefined ? 'removed' : 'changed'}`;
  };
  const rest = fields.length > MOST.fields ? [`and ${fields.length - MOST.fields} more fields`] : [];
  return [...fields.slice(0, MOST.fields).map(describe), ...rest];
}
