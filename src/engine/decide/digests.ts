import { chartsIn, stepBehind } from '../../plan/charts.js';
import { isForLater } from '../../plan/phases.js';
import type { Plan, Step } from '../../plan/schema.js';
import { keyOf } from '../../protocol/objects.js';
import { digestOf, type Revision } from '../../release/record.js';
import { groupBy } from '../../collections.js';
import { isHook } from './tasks.js';

/** The digests that a revision records, so that a later deploy can tell that it is a repeat. */
export function digestsOf(salt: string, plan: Plan): Required<Pick<Revision, 'essence' | 'charts'>> {
  const hasChains = plan.spec.steps.some(({ name }) => stepBehind(name) !== name);
  const charts = chartsIn(plan).map(({ releaseName, namespace, digest, revision }) => [
    releaseName,
    namespace,
    digest,
    revision,
  ]);
  return { essence: essenceOf(salt, plan, hasChains ? unchained : asWritten), charts: digestOf(salt, charts) };
}

/** Whether all that lasts in a Plan is as a revision had it. */
export function isRepeatOf(revision: Revision | undefined, salt: string, plan: Plan): boolean {
  return [asWritten, unchained].some((arrange) => essenceOf(salt, plan, arrange) === revision?.essence);
}

function essenceOf(
  salt: string,
  { spec: { steps, fixed, outputs } }: Plan,
  arrange: (steps: Step[]) => Step[],
): string {
  const lasting = steps
    .map((step) => ({ ...step, objects: step.temporary ? [] : step.objects.filter((object) => !isHook(step, object)) }))
    .filter(({ objects }) => objects.length > 0);
  const parts = arrange(lasting).map((step) => [
    step.name,
    step.objects,
    step.protect,
    step.onDestroy,
    ...(step.ignore ? [step.ignore] : []),
  ]);
  // Delete and rollback hooks must be recorded to count. Tests are left out, since many have random names.
  const later = steps.filter((step) => isForLater(step) && step.hook !== 'test').map(({ objects }) => objects);
  const checks = steps.flatMap(({ name, checks }) => (checks ? [[name, checks]] : []));
  return digestOf(salt, [parts, fixed, outputs, ...checks, ...later]);
}

function asWritten(steps: Step[]): Step[] {
  return steps;
}

/** An install and an upgrade put the same objects in other steps, which must not make a first repeat look like a change. */
function unchained(steps: Step[]): Step[] {
  return [...groupBy(steps, ({ name }) => stepBehind(name))].flatMap(([name, links]) => {
    const objects = links.flatMap((link) => link.objects).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
    const main = links.find((link) => link.name === name) ?? links[0];
    return main ? [{ ...main, name, objects }] : [];
  });
}
