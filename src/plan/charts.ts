import type { Plan, RenderedChart } from './schema.js';
import type { OutputValues } from './step-outputs.js';

/** What a release has deployed before. With the live objects, it decides between an install and an upgrade. */
export interface Past {
  /** The number that the release's next revision gets. */
  nextRevision: number;
  /** The Plan of the last revision, however that ended. */
  last?: Plan;
  /** The Plan of the last revision that succeeded. */
  good?: Plan;
  /** The steps' outputs, as they last were. */
  outputs?: OutputValues;
}

const LINK_SUFFIX = /\.(gate|crds|wave\.-?\d+|(sync|(pre|post)-(install|upgrade))\.\d+)$/;

/** The step that the user wrote, of which a deploy's step may be one link. */
export function stepBehind(link: string): string {
  return link.replace(LINK_SUFFIX, '');
}

export function chartsIn({ spec }: Plan): RenderedChart[] {
  return spec.steps.flatMap(({ rendered }) => rendered ?? []);
}
