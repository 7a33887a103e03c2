import type { Plan, Step } from '../../plan/schema.js';
import { InvalidInput, type Problem } from '../../protocol/problems.js';
import { releaseLabel, type ReleaseRef, type Verb } from '../../protocol/workflows.js';
import { lastGood, type Revision } from '../../release/record.js';
import type { Options, RunRequest } from '../contract.js';
import type { PlanIndex, StoredPlan } from '../model/plan-index.js';

/** What a user asked for, in their own words. */
export interface Source {
  resource: unknown;
  params?: Record<string, unknown>;
}

export interface VerbRules {
  ifBusy: NonNullable<Options['ifBusy']>;
  /** The Plan is new input: it may lack a namespace, and may prune by mistake. */
  isNewInput?: true;
  /** The Plan is an earlier revision's, whose Jobs have run and whose steps were approved. */
  restoresRevision?: true;
  /** Every object leaves, only onDestroy steps run, and no revision is made. */
  endsRelease?: true;
}

/** All that the engine knows of the verbs, once a goal is made. */
export const VERB_RULES: Record<Verb, VerbRules> = {
  deploy: { ifBusy: 'fail', isNewInput: true },
  rollback: { ifBusy: 'supersede', restoresRevision: true },
  destroy: { ifBusy: 'fail', endsRelease: true },
};

/** The state that a run is to bring about. */
export interface Goal extends VerbRules {
  release: ReleaseRef;
  options: Options;
  index: PlanIndex;
  /** The source, or its store digest if it is stored already. */
  source?: Source | string;
  /** For the record: the values of a new input's parameters, with secrets masked. */
  params?: Record<string, unknown>;
  /** The revision whose Plan and captured files are used again. */
  origin?: Revision;
  warnings: Problem[];
}

export function rollbackTarget({ release, options }: RunRequest, revisions: Revision[]): Revision {
  const refuse = (why: string): never => {
    throw new InvalidInput([{ message: `cannot roll back ${releaseLabel(release)}: ${why}` }]);
  };
  const present = revisions.at(-1) ?? refuse('there is no such release');
  if (options.from !== undefined && options.from !== present.number)
    refuse(`revision ${present.number} has been deployed since`);
  if (options.revision === undefined)
    return lastGood(revisions.slice(0, -1)) ?? refuse(`no revision before ${present.number} succeeded`);
  return (
    revisions.find(({ number }) => number === options.revision) ??
    refuse(`it has no revision ${options.revision}, only ${revisions.map(({ number }) => number).join(', ')}`)
  );
}

/** The steps of a rollback's Plan that may replace objects, because the revisions that it undoes were allowed to. */
export function replacingSteps(later: StoredPlan[], plan: Plan): string[] {
  const namesIn = ({ name, objects }: Step): string[] => [
    name,
    ...objects.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
  ];
  const allowed = new Set(
    later.flatMap((each) => each.plan.spec.steps.filter(({ replace }) => replace).flatMap(namesIn)),
  );
  return plan.spec.steps
    .filter((step) => !step.replace && namesIn(step).some((name) => allowed.has(name)))
    .map(({ name }) => name);
}
