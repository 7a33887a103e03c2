import { createTwoFilesPatch } from 'diff';
import { asJson } from '../collections.js';
import { detailedSteps, type DetailedChange, type DetailedStep } from '../engine/decide/preview.js';
import { contentOf, spelledAs, within } from '../engine/model/fields.js';
import { maskData, MASKED, type Mask } from '../engine/model/mask.js';
import { findPlan } from '../engine/observe/plans.js';
import type { PlannedRun } from '../engine/planner.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import { isSecret, KNOWN_AFTER_DEPLOY } from '../plan/late-values.js';
import { objectsIn } from '../plan/phases.js';
import { toYaml } from '../plan/yaml/index.js';
import { isMapping, keyOf, labelOf, type KubeObject } from '../protocol/objects.js';
import type { Problem } from '../protocol/problems.js';
import type { PlannedChange, PlannedStep } from '../protocol/workflows.js';
import { BOOKKEEPING } from '../release/marks.js';

export interface Diff {
  /** Whether a deploy would write or delete anything, or try a failed revision again. */
  changed: boolean;
  steps: (Omit<PlannedStep, 'changes'> & { changes: (PlannedChange & { diff?: string })[] })[];
  /** Why the deploy would be refused. Everything else is planned all the same. */
  problems: Problem[];
  warnings: Problem[];
  /** The objects whose writes the API server did not try, because the credentials may only read. */
  unchecked?: string[];
}

export function withDiffs(steps: DetailedStep[], mask: Mask): Diff['steps'] {
  return steps.map((step) => ({ ...step, changes: step.changes.map((change) => drawn(change, mask)) }));
}

function drawn({ before, after, ...change }: DetailedChange, mask: Mask): PlannedChange & { diff?: string } {
  if (!after) return change;

  const [from, to] = [textOf(before, after, 'before', mask), textOf(after, before, 'after', mask)];
  const patch = createTwoFilesPatch('', '', from, to, '', '', { context: 3, timeout: 2000 });
  const hunks = patch?.slice(patch.search(/^@@|$(?![^])/m));
  return { ...change, diff: hunks ?? '(too different to compare line by line)\n' };
}

function textOf(object: KubeObject | undefined, other: KubeObject | undefined, side: string, mask: Mask): string {
  if (!object) return '';
  const { apiVersion, kind, metadata, ...content } = contentOf(object);
  const { name, namespace, ...marks } = metadata;
  const hide = (value: object, counterpart: unknown): object => concealed(value, counterpart, side, mask) as object;
  const shownMarks = { ...marks, labels: visible(marks.labels), annotations: visible(marks.annotations) };
  const secret = isSecret(object) && { data: maskedData(object, other, side), stringData: object.stringData && MASKED };
  const shown = {
    apiVersion,
    kind,
    metadata: { name: mask(name), namespace, ...hide(shownMarks, other?.metadata) },
    ...hide({ ...content, ...secret }, secret ? undefined : other),
  };
  return toYaml(asJson(shown), { sortKeys: true });
}

/** Masks data. A value that differs from its counterpart only in what is masked gets a mark, so that the diff shows it. */
function concealed(value: unknown, counterpart: unknown, side: string, mask: Mask): unknown {
  const twinAt = (key: string | number): unknown =>
    (counterpart as Record<string | number, unknown> | null | undefined)?.[key];
  if (Array.isArray(value)) return value.map((item, at) => concealed(item, twinAt(at), side, mask));
  if (isMapping(value)) {
    const keyOf = (key: string): string =>
      mask(key) !== key && counterpart && twinAt(key) === undefined ? `${mask(key)} (${side})` : mask(key);
    return Object.fromEntries(
      Object.entries(value).map(([key, each]) => [keyOf(key), concealed(each, twinAt(key), side, mask)]),
    );
  }
  const masked = maskData(value, mask);
  const hidesChange = typeof masked === 'string' && value !== counterpart && masked === maskData(counterpart, mask);
  return hidesChange ? `${masked} (${side})` : masked;
}

/** That a value changes can be seen, and nothing else about it. */
function maskedData(
  { data }: KubeObject,
  other: KubeObject | undefined,
  side: string,
): Record<string, string> | undefined {
  if (!isMapping(data)) return undefined;
  const others = isMapping(other?.data) ? other.data : {};
  const shown = (key: string): string => {
    if (data[key] === Buffer.from(KNOWN_AFTER_DEPLOY).toString('base64')) return KNOWN_AFTER_DEPLOY;
    return key in others && others[key] !== data[key] ? `${MASKED} (${side})` : MASKED;
  };
  return Object.fromEntries(Object.keys(data).map((key) => [key, shown(key)]));
}

function visible(marks: Record<string, string> = {}): Record<string, string> | undefined {
  const entries = Object.entries(marks ?? {}).filter(([key]) => !BOOKKEEPING.includes(key));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The objects whose writes the API server would not try, because the caller may only read. */
export function uncheckedIn({ decision, dryRuns }: PlannedRun): string[] {
  const changes = decision.steps.flatMap((step) => step.changes);
  return changes.filter(({ key }) => dryRuns.get(key)?.isForbidden).map(({ object }) => labelOf(object));
}

/**
 * A decision's changes, fit to be compared field by field. Where no dry run has added the server's defaults to the new
 * object, the old one is cut down to the fields that this Plan or the last one writes.
 */
export async function comparableSteps(
  access: ReleaseAccess,
  { goal, snapshot, decision, dryRuns }: PlannedRun,
): Promise<DetailedStep[]> {
  const steps = detailedSteps(goal, decision, dryRuns);
  // A replacement starts from nothing, so the defaults that the server gave the old object are no difference either.
  const isUntried = ({ action, after }: DetailedChange): boolean =>
    after !== undefined && (action === 'replace' || (action !== 'create' && !dryRuns.get(keyOf(after))?.result));
  if (!steps.some(({ changes }) => changes.some(isUntried))) return steps;

  const last = snapshot.history.at(-1);
  const stored = last && (await findPlan(access.store, last));
  const written = new Map(stored && objectsIn(stored.plan).map((each) => [keyOf(each), each]));
  const cut = (change: DetailedChange): DetailedChange => {
    const { before, after } = change;
    if (!before || !after || !isUntried(change)) return change;
    // What an adoption removes is in no Plan, so all of such an object is compared.
    if (change.action === 'adopt') return { ...change, before: spelledAs(before, after) as KubeObject };
    const earlier = written.get(keyOf(after));
    // The server keeps a Secret's `stringData` in `data`.
    return {
      ...change,
      before: within(spelledAs(before, after), after, earlier, { data: earlier?.stringData ?? {} }) as KubeObject,
    };
  };
  return steps.map((step) => ({ ...step, changes: step.changes.map(cut) }));
}
