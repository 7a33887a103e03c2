import type { Order } from '../engine/contract.js';
import { checkCluster } from '../engine/cluster.js';
import { located, orderOf, type Locate } from '../engine/opening/order.js';
import { openingOf } from '../engine/opening/outline.js';
import { detailedSteps, plannedSteps } from '../engine/opening/preview.js';
import { survey, type Survey } from '../engine/opening/survey.js';
import type { Preview } from '../engine/engine.js';
import type { StoredPlan } from '../engine/plan-index.js';
import type { Blueprint } from '../plan/blueprint.js';
import { InvalidInput } from '../protocol/problems.js';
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

/** Runs the engine's survey in this process: it writes nothing, so it needs neither Temporal nor a worker. */
export class Previews {
  constructor(
    private readonly cluster: ClusterAccess,
    private readonly blueprints: Blueprint[],
  ) {}

  async dryRun(request: Request): Promise<Preview> {
    const { found, order } = await this.survey(request, false);
    if (found.problems.length > 0) throw new InvalidInput(found.problems.map(request.locate));
    const opening = openingOf(found, order);
    return {
      ...opening,
      warnings: opening.warnings.map(request.locate),
      planned: plannedSteps(detailedSteps(found, order)),
    };
  }

  async diff(request: Request): Promise<Diff> {
    const [{ withDiffs }, { found, order }] = await Promise.all([import('./diff.js'), this.survey(request, true)]);
    const { session, index } = found.scene;
    // What is live may hold the secrets of earlier revisions.
    const earlier = await Promise.all(found.history.map(({ plan }) => session.store.get<StoredPlan>(plan)));
    const steps = withDiffs(
      detailedSteps(found, order),
      [index.stored, ...earlier].flatMap(({ secrets }) => secrets),
    );
    return {
      changed: steps.some(({ changes }) => changes.some(({ action }) => action !== 'keep')),
      steps,
      problems: found.problems.map(request.locate),
      warnings: session.warnings.map(request.locate),
    };
  }

  private async survey(
    { verb, target, options, locate }: Request,
    isThorough: boolean,
  ): Promise<{ found: Survey; order: Order }> {
    try {
      const order = { ...orderOf(verb, target, options), input: target };
      const session = this.cluster.session(order.release, order.options.serviceAccount);
      await checkCluster(session.worker, order.options.cluster);
      return { order, found: await survey(session, order, { blueprints: this.blueprints, isThorough }) };
    } catch (error) {
      throw located(error, locate);
    }
  }
}
