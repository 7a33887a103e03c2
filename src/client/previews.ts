import {
  checkCluster,
  detailedSteps,
  located,
  parseRequest,
  planRun,
  preview,
  safePlannedSteps,
  safeProblems,
} from '../engine/index.js';
import type { Locate, Preview, ReleaseAccess, RunRequest } from '../engine/index.js';
import type { Blueprint } from '../plan/blueprint.js';
import type { Verb } from '../protocol/workflows.js';
import type { ClusterAccess } from './cluster.js';
import type { Diff } from './diff.js';

export interface Request {
  verb: Verb;
  /** A resource for a deploy, else a release. */
  target: object;
  options: object;
  locate: Locate;
}

/** Plans a run in this process. That writes nothing, so it needs neither Temporal nor a worker. */
export class Previews {
  constructor(
    private readonly cluster: ClusterAccess,
    private readonly blueprints: Blueprint[],
  ) {}

  async dryRun(given: Request): Promise<Preview> {
    const found = await this.planning(given, (access, request) => preview(access, request, this.blueprints));
    return { ...found, warnings: found.warnings.map(given.locate) };
  }

  diff(given: Request): Promise<Diff> {
    return this.planning(given, async (access, request) => {
      await checkCluster(access.worker, request.options.cluster);
      const planning = planRun(access, request, { blueprints: this.blueprints, isThorough: true });
      const [{ withDiffs }, { goal, decision, dryRuns, masks }] = await Promise.all([import('./diff.js'), planning]);
      const steps = withDiffs(safePlannedSteps(detailedSteps(goal, decision, dryRuns), masks), masks.text);
      return {
        changed: steps.some(({ changes }) => changes.some(({ action }) => action !== 'keep')),
        steps,
        problems: safeProblems(decision.problems.map(given.locate), masks),
        warnings: safeProblems(decision.warnings.map(given.locate), masks),
      };
    });
  }

  private async planning<T>(
    { verb, target, options, locate }: Request,
    task: (access: ReleaseAccess, request: RunRequest) => Promise<T>,
  ): Promise<T> {
    try {
      const request = { ...parseRequest(verb, target, options), input: target };
      return await task(this.cluster.access(request.release, request.options.serviceAccount), request);
    } catch (error) {
      throw located(error, locate);
    }
  }
}
