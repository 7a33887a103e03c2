import { createTwoFilesPatch } from 'diff';
import { contentOf, MASKED, maskOf, type DetailedChange, type DetailedStep, type Mask } from '../engine/index.js';
import { isSecret, KNOWN_AFTER_DEPLOY } from '../plan/late-values.js';
import { toYaml } from '../plan/yaml/index.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import type { Problem } from '../protocol/problems.js';
import type { PlannedChange, PlannedStep } from '../protocol/workflows.js';
import { ANNOTATIONS, LABELS } from '../release/marks.js';

export interface Diff {
  /** Whether a deploy would write or delete anything. */
  changed: boolean;
  steps: (Omit<PlannedStep, 'changes'> & { changes: (PlannedChange & { diff?: string })[] })[];
  /** Why the deploy would be refused. Everything else is planned all the same. */
  problems: Problem[];
  warnings: Problem[];
}

/** Our marks, and annotations that others keep up. kubectl's holds a copy of the object, secrets and all. */
const HIDDEN = [
  LABELS.release,
  LABELS.releaseNamespace,
  ANNOTATIONS.digest,
  ANNOTATIONS.configDigest,
  'deployment.kubernetes.io/revision',
  'deprecated.daemonset.template.generation',
  'kubectl.kubernetes.io/last-applied-configuration',
];

export function withDiffs(steps: DetailedStep[], secrets: string[]): Diff['steps'] {
  const names = steps.flatMap(({ changes }) => changes.flatMap(({ after }) => after?.metadata.name ?? []));
  const mask = maskOf(secrets, names);
  return steps.map((step) => ({ ...step, changes: step.changes.map((change) => drawn(change, mask)) }));
}

function drawn({ before, after, ...change }: DetailedChange, mask: Mask): PlannedChange & { diff?: string } {
  if (!after) return change;
  // A replacement starts from nothing, so the defaults that the server gave the old object are no difference.
  const old = before && (change.action === 'replace' ? (within(before, after) as KubeObject) : before);
  const [from, to] = [textOf(old, after, 'before', mask), textOf(after, old, 'after', mask)];
  const patch = createTwoFilesPatch('', '', from, to, '', '', { context: 3, timeout: 2000 });
  const hunks = patch?.slice(patch.search(/^@@|$(?![^])/m));
  return { ...change, diff: hunks ?? '(too different to compare line by line)\n' };
}

function textOf(object: KubeObject | undefined, other: KubeObject | undefined, side: string, mask: Mask): string {
  if (!object) return '';
  const { metadata, ...content } = contentOf(object);
  const shown = {
    ...content,
    metadata: { ...metadata, labels: visible(metadata.labels), annotations: visible(metadata.annotations) },
  };
  const masked = isSecret(object)
    ? { ...shown, data: maskedData(object, other, side), stringData: object.stringData && MASKED }
    : shown;
  const hide = (_key: string, value: unknown): unknown => (typeof value === 'string' ? mask(value) : value);
  return toYaml(JSON.parse(JSON.stringify(masked, hide)), { sortKeys: true });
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
  const entries = Object.entries(marks ?? {}).filter(([key]) => !HIDDEN.includes(key));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The parts of `value` that `shape` has too. */
function within(value: unknown, shape: unknown): unknown {
  if (Array.isArray(value) && Array.isArray(shape)) return value.map((item, index) => within(item, shape[index]));
  if (!isMapping(value) || !isMapping(shape)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .filter((key) => key in shape)
      .map((key) => [key, within(value[key], shape[key])]),
  );
}
