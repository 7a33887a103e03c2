import { groupKindOf, isMapping, labelOf } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { ReleaseRecord } from '../../release/record.js';
import { definedBy, isDefinition } from '../model/kinds.js';
import type { PlanIndex } from '../model/plan-index.js';
import { writes, type Change } from './compare.js';
import type { Goal } from './goal.js';
import { obstacleToReplacing, statefulSetCause } from './replacement.js';
import type { DryRun } from './snapshot.js';

/** Once this many new objects of one shape have passed, the rest are taken on trust. */
const SAMPLE = 25;

/** The writes to have the server try, so that what it would refuse is refused before any is made. */
export function writesToTry(changes: Change[], { unknown }: PlanIndex, isThorough: boolean): Change[] {
  // The text that stands for an unknown output may not be valid in its place.
  const writing = changes.filter((change) => writes(change) && !unknown.has(change.key));
  const redefined = new Set(writing.flatMap(({ manifest }) => (isDefinition(manifest) ? definedBy(manifest) : [])));
  const shapes = new Map<string, number>();
  const isSampled = ({ action, manifest }: Change): boolean => {
    if (action !== 'create' || isThorough) return true;
    const shape = `${manifest.kind} ${manifest.metadata.namespace} ${shapeOf(manifest)}`;
    const seen = shapes.get(shape) ?? 0;
    shapes.set(shape, seen + 1);
    return seen < SAMPLE;
  };
  return writing.filter((change) => !redefined.has(groupKindOf(change.manifest)) && isSampled(change));
}

/** What a dry run's answer makes of a change. An update of an immutable field becomes a replacement, or a problem. */
export function refine(
  change: Change,
  dryRun: DryRun | undefined,
  { index, restoresRevision }: Goal,
  record: ReleaseRecord,
): { change: Change; problems: Problem[]; warnings: Problem[] } {
  if (!dryRun || !writes(change)) return { change, problems: [], warnings: [] };
  const { key, step, live, manifest } = change;
  const warnings = dryRun.warnings.map((warning) => ({ message: `${labelOf(manifest)}: ${warning}` }));
  const problems = dryRun.faults.map(({ message, path }) => index.problemWith(change, message, path));
  if (!live || dryRun.immutable === undefined) return { change, problems, warnings };

  const note = statefulSetCause(live, manifest) ?? dryRun.immutable;
  const entry = record.objects[key];
  const isProtected = entry?.protected || (entry?.pendingProtection && !restoresRevision);
  const obstacle = isProtected ? 'it is protected, so it is not replaced' : obstacleToReplacing(index, step, live);
  return {
    change: { ...change, action: 'replace', note },
    problems: obstacle ? [index.problemWith(change, `cannot be changed in place (${note}); ${obstacle}`)] : problems,
    warnings,
  };
}

/** Field names and types, without the values. */
function shapeOf(value: unknown, field?: string): string {
  if (Array.isArray(value)) return `[${[...new Set(value.map((item) => shapeOf(item)))].join()}]`;
  if (!isMapping(value)) return typeof value;
  if (field === 'data') return shapeOf(Object.values(value));
  const fields = Object.entries(value).map(([key, item]) => `${key}:${shapeOf(item, key)}`);
  return `{${fields.join()}}`;
}
