import { setMaxListeners } from 'node:events';
import type { Client } from '@temporalio/client';
import { describeIfKnown } from '../../client/temporal.js';
import { waitsIn } from '../../client/workflow-run.js';
import { mapConcurrently } from '../../collections.js';
import type { CallOptions, Preview } from '../../engine/contract.js';
import type { Engine } from '../../engine/engine.js';
import { probe } from '../../engine/observe/cluster.js';
import { ReleaseAccess } from '../../engine/release-access.js';
import { isStoredInput, parseRequest } from '../../engine/request.js';
import type { Kube } from '../../kube/kube.js';
import { approveCommand } from '../../protocol/approvals.js';
import { Frozen } from '../../protocol/failures.js';
import { InvalidInput, messageOf } from '../../protocol/problems.js';
import { changeLines } from '../../protocol/progress.js';
import { truncated } from '../../protocol/text.js';
import { readFreeze } from '../../release/freezes.js';
import { presentDigestOf, storedDataOf, type ReleaseRecord } from '../../release/record.js';
import {
  firstFindings,
  inputFor,
  runEndOf,
  runEndWith,
  type AnswerOf,
  type Batch,
  type QueryOf,
  type Question,
  type Survey,
  type TargetRef,
  type Unreachable,
} from '../contract.js';
import type { Review } from '../protocol.js';
import { withoutNamespace } from '../text.js';
import { decideUndo, standingIn, withBake, withoutPin, withPin } from './records.js';
import { watchTarget } from './watch.js';

type Answers<Name extends Question> = Promise<(AnswerOf<Name> | Unreachable)[]>;

const MOST = { lines: 40, line: 200 };

/** What a Rollout asks of a target's own cluster. Each method answers for every target, in order, and may be repeated. */
export class RolloutTargets {
  constructor(
    private readonly engine: Engine,
    private readonly options: { kube: Kube; client: Client; allowedUrls: string[] },
  ) {}

  survey({ targets, source }: Batch<'surveyTargets'>, call: CallOptions): Answers<'surveyTargets'> {
    const survey = async (
      access: ReleaseAccess,
      target: QueryOf<'surveyTargets'>,
      cluster?: string,
    ): Promise<AnswerOf<'surveyTargets'>> => {
      const { record } = await access.records.read();
      const hasThawed = target.frozenIn !== undefined && !(await readFreeze(access.kube, target.frozenIn));
      if (presentDigestOf(record.revisions) === target.unlessAt && !hasThawed) return { isSame: true };
      if (isStoredInput(target.input) && !target.options.dryRun) {
        const { digest } = target.input;
        await update(access, record, (current) => withPin(current, target.idPrefix, digest));
      }
      // The cluster has been checked once for all.
      const options = { ...target.options, cluster: target.cluster === cluster ? undefined : target.cluster };
      return {
        cluster,
        ...standingIn(record, target),
        ...(await this.preview(inputFor(target, source), options, call)),
      };
    };
    // In a survey, the wrong cluster is a problem with the input.
    return this.forEach(targets, call, survey, { isAnyCluster: true });
  }

  follow({ targets }: Batch<'followTargets'>, call: CallOptions): Answers<'followTargets'> {
    const { client } = this.options;
    return this.forEach(targets, call, async ({ release }, { workflowId }): Promise<AnswerOf<'followTargets'>> => {
      const run = await describeIfKnown(client, { workflowId });
      if (!run) return { end: { outcome: 'cancelled', reason: 'Temporal no longer knows its run' } };
      if (run.status.name !== 'RUNNING')
        return { end: await client.workflow.getHandle(workflowId, run.runId).result().then(runEndWith, runEndOf) };
      const waits = await waitsIn(client, run);
      const { step, reason, isApproval } = waits.find((each) => each.isApproval) ?? waits[0] ?? {};
      if (isApproval)
        return {
          reason: `a step waits for approval; for its cluster, run: ${approveCommand(release, step ?? '', undefined)}`,
        };
      return { reason: [step, reason].filter(Boolean).join(': ') || undefined };
    });
  }

  watch({ targets }: Batch<'watchTargets'>, call: CallOptions): Answers<'watchTargets'> {
    return this.forEach(targets, call, (access, target) => watchTarget(access, target, this.options.allowedUrls));
  }

  planUndo({ targets }: Batch<'planUndo'>, call: CallOptions): Answers<'planUndo'> {
    return this.forEach(targets, call, async (access, target) =>
      decideUndo((await access.records.read()).record, target),
    );
  }

  updateRecords({ targets }: Batch<'updateRecords'>, call: CallOptions): Answers<'updateRecords'> {
    return this.forEach(targets, call, async (access, target) => {
      const { idPrefix, spentInput } = target;
      const change = (record: ReleaseRecord): ReleaseRecord =>
        withBake(spentInput ? withoutPin(record, idPrefix) : record, target);
      const record = await update(access, (await access.records.read()).record, change);
      if (target.bakedMs) await access.summaries.publish();
      if (spentInput && !storedDataOf(record).has(spentInput)) await access.store.discard(spentInput);
      return {};
    });
  }

  private async preview(
    input: object,
    options: object,
    call: CallOptions,
  ): Promise<Pick<Survey, 'review' | 'frozen' | 'problems' | 'warnings'>> {
    try {
      const request = { ...parseRequest('deploy', input, options), input };
      const preview = await this.engine.preview(request, call);
      // A Rollout waits for a freeze, so that is a target's state, and no warning.
      const frozen = preview.frozen && new Frozen(preview.frozen);
      return {
        review: reviewIn(preview, request.release.namespace),
        frozen: preview.frozen,
        problems: [],
        warnings: firstFindings(preview.warnings.filter(({ message }) => message !== frozen?.message)),
      };
    } catch (error) {
      if (!(error instanceof InvalidInput)) throw error;
      return { problems: firstFindings(error.problems), warnings: [] };
    }
  }

  /** Whatever keeps a target from being read makes it unreachable. The rules decide how long to bear that. */
  private async forEach<Target extends TargetRef, Answer>(
    targets: Target[],
    call: CallOptions,
    task: (access: ReleaseAccess, target: Target, cluster?: string) => Promise<Answer>,
    { isAnyCluster = false } = {},
  ): Promise<(Answer | Unreachable)[]> {
    const { kube } = this.options;
    const unreachable = (error: unknown): Unreachable => {
      call.signal?.throwIfAborted();
      return { unreachable: messageOf(error) };
    };
    if (call.signal) setMaxListeners(0, call.signal);
    const { outage, cluster } = await probe(kube);
    return mapConcurrently(targets, async (target) => {
      if (outage) return { unreachable: outage };
      if (!isAnyCluster && target.cluster && cluster && target.cluster !== cluster)
        return { unreachable: `the worker on its task queue is connected to another cluster, at ${kube.server}` };
      return task(new ReleaseAccess(kube, target, call), target, cluster).catch(unreachable);
    });
  }
}

/** Without the namespace, so that targets with the same change have the same review. */
function reviewIn({ changes, params = {} }: Preview, namespace: string): Review {
  const listed = changes?.listed
    .filter(({ action }) => action !== 'keep')
    .map((change) => ({ ...change, object: withoutNamespace(change.object, namespace) }));
  const kept = (changes?.listed.length ?? 0) - (listed?.length ?? 0);
  const lines = changeLines({ changes: changes && { ...changes, listed: listed ?? [], total: changes.total - kept } });
  const shown = lines.slice(0, MOST.lines).map((line) => truncated(line, MOST.line));
  return {
    params,
    changes: lines.length > shown.length ? [...shown, 'and more, which "falsework diff" shows'] : shown,
  };
}

/** It needs no lock: a run that is under way reads the record anew before each of its writes. */
async function update(
  { records }: ReleaseAccess,
  known: ReleaseRecord,
  change: (record: ReleaseRecord) => ReleaseRecord,
): Promise<ReleaseRecord> {
  return change(known) === known ? known : records.update(change, () => Promise.resolve());
}
