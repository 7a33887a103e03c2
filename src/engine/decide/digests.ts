import { groupBy } from '../../collections.js';
import { isForLater, ownerOf, phasesOf } from '../../plan/phases.js';
import type { Plan, Step } from '../../plan/schema.js';
import { keyOf } from '../../protocol/objects.js';
import { digestOf, type Revision } from '../../release/record.js';
import { isHook } from './tasks.js';

/** The digests that a revision records, so that a later deploy can tell that it is a repeat. */
export function digestsOf(salt: string, plan: Plan): Required<Pick<Revision, 'essence' | 'charts'>> {
  const hasPhases = plan.spec.steps.some(({ phases = [] }) => phases.length > 1);
  return { essence: essenceOf(salt, plan, hasPhases), charts: chartsDigestOf(salt, plan) };
}

export function chartsDigestOf(salt: string, { spec }: Plan): string {
  const renderings = spec.steps.flatMap(({ rendering }) => rendering ?? []);
  return digestOf(
    salt,
    renderings.map(({ releaseName, namespace, digest, revision }) => [releaseName, namespace, digest, revision]),
  );
}

/** Whether all that lasts in a Plan is as a revision had it. An install may have phases where an upgrade has none. */
export function isRepeatOf(revision: Revision | undefined, salt: string, plan: Plan): boolean {
  return [false, true].some((joinsPhases) => essenceOf(salt, plan, joinsPhases) === revision?.essence);
}

function essenceOf(salt: string, { spec: { steps, fixed, outputs } }: Plan, joinsPhases: boolean): string {
  const phases = steps.flatMap((step) => phasesOf(step));
  const lasting = phases
    .map((step) => ({ ...step, objects: step.temporary ? [] : step.objects.filter((object) => !isHook(step, object)) }))
    .filter(({ objects }) => objects.length > 0);
  const parts = (joinsPhases ? joined(lasting) : lasting).map((step) => [
    step.name,
    step.objects,
    step.protect,
    step.onDestroy,
    ...(step.ignore ? [step.ignore] : []),
  ]);
  // Delete and rollback hooks must be recorded to count. Tests are left out, since many have random names.
  const later = phases.filter((step) => isForLater(step) && step.hook !== 'test').map(({ objects }) => objects);
  const checks = steps.flatMap(({ name, checks }) => (checks ? [[name, checks]] : []));
  const members = steps.flatMap(({ name, members, borrowsMembers }) =>
    members && !borrowsMembers ? [[name, members]] : [],
  );
  const unrendered = steps.flatMap(({ isPostponed, chart }) => (isPostponed ? [chart] : []));
  return digestOf(salt, [parts, fixed, outputs, ...checks, ...members, ...later, ...unrendered]);
}

/** An install and an upgrade put the same objects in other phases, which must not make a first repeat look like a change. */
function joined(steps: Step[]): Step[] {
  return [...groupBy(steps, ownerOf)].map(([name, phases]) => {
    const objects = phases.flatMap((phase) => phase.objects).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
    return { ...(phases.find((phase) => phase.name === name) ?? phases[0]), name, objects };
  });
}
