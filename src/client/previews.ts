import { randomBytes } from 'node:crypto';
import type { Abilities, Preview, RunRequest } from '../engine/contract.js';
import { reviewOf } from '../engine/decide/review.js';
import { checkCluster } from '../engine/observe/cluster.js';
import { freezeAgainst, preview, problemsOf } from '../engine/open.js';
import { planRun } from '../engine/planner.js';
import { safePlannedSteps, safeProblems } from '../engine/redaction.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import { parseRequest } from '../engine/request.js';
import { HelmRenderer } from '../helm/renderer.js';
import type { Diff } from '../inspect/diff.js';
import type { Reviewed } from '../protocol/options.js';
import { located, type Locate, type Problem } from '../protocol/problems.js';
import { count, listSome } from '../protocol/text.js';
import type { Verb } from '../protocol/workflows.js';
import type { ClusterAccess } from './cluster.js';

export interface Request {
  verb: Verb;
  /** A resource for a deploy, else a release. */
  target: object;
  options: object;
  locate: Locate;
}

/** A client decides a run as a worker does. It runs the user's own Helm, in the user's environment. */
export function abilitiesOf({ blueprints }: Pick<Abilities, 'blueprints'>): Abilities {
  return { blueprints, renderer: new HelmRenderer({ env: process.env }) };
}

/** Plans a run in this process. That writes nothing, so it needs neither Temporal nor a worker. */
export class Previews {
  constructor(
    private readonly cluster: ClusterAccess,
    private readonly abilities: Abilities,
  ) {}

  async dryRun(given: Request): Promise<Preview> {
    const found = await this.planning(given, (access, request) => preview(access, request, this.abilities));
    return { ...found, warnings: found.warnings.map(given.locate) };
  }

  /** `review` names the change, and `secrets` are its secret values, for a diff that is to be saved. */
  diff(given: Request): Promise<{ diff: Diff; review: () => Reviewed; secrets: string[] }> {
    return this.planning(given, async (access, request) => {
      await checkCluster(access.worker, request.options.cluster);
      const planning = planRun(access, request, { ...this.abilities, isThorough: true, mayOnlyRead: true });
      const [{ withDiffs, comparableSteps, uncheckedIn }, planned] = await Promise.all([
        import('../inspect/diff.js'),
        planning,
      ]);
      const { goal, snapshot, decision, masks } = planned;
      const steps = withDiffs(safePlannedSteps(await comparableSteps(access, planned), masks), masks.text);
      const unchecked = uncheckedIn(planned).map(masks.parameters);
      const frozen = await freezeAgainst(access, planned);
      const last = snapshot.history.at(-1);
      const retry =
        last && last.outcome !== 'succeeded'
          ? [{ message: `revision ${last.number} has not succeeded, so a deploy would make another` }]
          : [];
      const diff = {
        changed:
          retry.length > 0 ||
          steps.some(({ changes, unknown }) => unknown ?? changes.some(({ action }) => action !== 'keep')),
        steps,
        problems: safeProblems(problemsOf(planned).map(given.locate), masks),
        warnings: [
          ...safeProblems(decision.warnings.map(given.locate), masks),
          ...retry,
          ...(frozen ? [{ message: frozen.message }] : []),
          ...uncheckedWarnings(unchecked),
        ],
        ...(unchecked.length > 0 && { unchecked }),
      };
      return {
        diff,
        secrets: goal.index.stored.secrets,
        review: () => reviewOf(goal, snapshot, decision, randomBytes(16).toString('hex')),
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

function uncheckedWarnings(objects: string[]): Problem[] {
  const message =
    `these credentials may not write, so the API server could not check ${count(objects.length, 'object')} (${listSome(objects)}): ` +
    'its validation, admission webhooks and defaults are not in this diff, and an update may need a replacement';
  return objects.length > 0 ? [{ message }] : [];
}
