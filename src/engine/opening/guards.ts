import type { FixedValue } from '../../plan/schema.js';
import { suggestion } from '../../plan/suggest.js';
import { keyOf, labelOf, type ObjectRef } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import type { ReleaseRecord, Revision } from '../../release/record.js';
import { hasBegun } from '../compare/jobs.js';
import type { Scene } from '../compare/scene.js';
import { isJob } from '../kinds.js';
import { readLive, type Live } from '../live.js';
import { rearm } from './job-marks.js';
import type { Leaving } from './leaving.js';

type Recorded = ReleaseRecord['fixed'][number];

/** Deleting this many objects needs no confirmation, whatever share of the release they are. */
const FEW = 5;

/** Refuses changes to fixed values, and puts the Plan's own on record. */
export async function guardFixed(scene: Scene, before: ReleaseRecord, unfix: string[] = []): Promise<Problem[]> {
  const { record, index, session } = scene;
  const wanted = new Map(index.plan.spec.fixed?.map((fixed) => [fixed.name, fixed]));
  const names = before.fixed.map(({ name }) => name);
  for (const name of unfix.filter((each) => !names.includes(each))) {
    session.warn({ message: `the release has no fixed value "${name}"${suggestion(name, names)}` });
  }
  const refOfAfter = ({ after }: FixedValue): ObjectRef[] =>
    after ? [{ namespace: session.release.namespace, ...after }] : [];
  const differs = ({ name, value }: Recorded): boolean => wanted.get(name)?.value !== value;
  const live = await readLive(session.kube, before.fixed.filter(differs).flatMap(refOfAfter));

  const problems: Problem[] = [];
  const holding = new Set<string>();
  for (const fixed of before.fixed) {
    const [after] = refOfAfter(fixed);
    const holds = fixed.holds || !after || (await isMet(scene, before, after, live));
    if (holds && !differs(fixed)) holding.add(fixed.name);
    if (!holds || !differs(fixed)) continue;
    // After a destroy nothing is left to protect, but a Job that ran once did so for the old value.
    if (before.revisions.length > 0 && !unfix.includes(fixed.name))
      problems.push(refusal(scene, fixed, wanted.get(fixed.name)));
    else if (after) rearm(record.jobs[keyOf(after)], live.get(keyOf(after)));
  }
  const isReinstall = before.revisions.length === 0;
  record.fixed = [...wanted.values()].map((fixed) =>
    holding.has(fixed.name) && !isReinstall ? { ...fixed, holds: true } : fixed,
  );
  return problems;
}

async function isMet({ session }: Scene, record: ReleaseRecord, after: ObjectRef, live: Live): Promise<boolean> {
  const key = keyOf(after);
  const object = live.get(key);
  if (!isJob(after)) return object !== undefined || record.objects[key]?.uid !== undefined;
  return Boolean(record.jobs[key]?.done.length) || (object !== undefined && (await hasBegun(session.kube, object)));
}

function refusal({ index }: Scene, { name, value, reason }: Recorded, wanted: FixedValue | undefined): Problem {
  const change = wanted ? `cannot change from "${value}" to "${wanted.value}"` : `("${value}") cannot be removed`;
  return { message: index.mask(`${name} ${change}: ${reason}. If you have dealt with that, pass --unfix ${name}`) };
}

export function guardProtected(going: Leaving[]): Problem[] {
  return going
    .filter(({ entry }) => entry.protected)
    .map(({ entry }) => ({
      message: `${labelOf(entry)} is protected, and would be deleted; first deploy it without "protect" on step ${entry.step}`,
    }));
}

/** A Plan that drops most of a release is more often a wrong folder or a broken render than a wish. */
export function guardMassPrune(going: Leaving[], before: ReleaseRecord): Problem[] {
  const total = Object.values(before.objects).filter(({ kept }) => !kept).length;
  if (going.length <= FEW || going.length * 2 <= total) return [];
  const which = listSome(going.map(({ entry }) => labelOf(entry)));
  const message = `this would delete ${going.length} of the release's ${total} objects (${which}); confirm with --yes, or the option allowMassPrune`;
  return [{ message }];
}

/** Resources of two kinds that have one name are one release, which is seldom meant. */
export function guardKind(going: Leaving[], kind: string, last: Revision | undefined): Problem[] {
  if (!last || last.kind === kind || going.length === 0) return [];
  const which = listSome(going.map(({ entry }) => labelOf(entry)));
  const advice = 'give it another name, or confirm with --yes, or the option allowMassPrune';
  return [{ message: `a ${last.kind} has this name, and this ${kind} would delete its objects (${which}); ${advice}` }];
}
