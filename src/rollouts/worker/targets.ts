import { setMaxListeners } from 'node:events';
import { mapConcurrently } from '../../collections.js';
import type { CallOptions } from '../../engine/contract.js';
import type { Engine } from '../../engine/engine.js';
import { checkCluster } from '../../engine/observe/cluster.js';
import { ReleaseAccess } from '../../engine/release-access.js';
import { isStoredInput, parseRequest } from '../../engine/request.js';
import type { Kube } from '../../kube/kube.js';
import { InvalidInput, messageOf } from '../../protocol/problems.js';
import { revisionBefore, type ReleaseRecord, type Revision } from '../../release/record.js';
import {
  inputFor,
  type TargetHealth,
  type TargetRef,
  type UndoDecision,
  type Unreachable,
  type Validation,
} from '../protocol.js';
import { watchTarget } from './watch.js';

/** Targets of one task queue, and so of one cluster. */
export interface TargetBatch {
  targets: TargetRef[];
  /** For validation: the input of those that have none of their own. */
  source?: object;
  /** For watching: whether a gate opens after this look. */
  isLast?: boolean;
}

type Answers<T> = Promise<(T | Unreachable)[]>;

/** A cluster that drops packets would otherwise hold up each look for minutes. */
const PROBE_MS = 10_000;
const MOST_PROBLEMS = 10;

/** What a Rollout asks of a target's own cluster. Each method answers for every target, in order, and may be repeated. */
export class RolloutTargets {
  constructor(
    private readonly engine: Engine,
    private readonly options: { kube: Kube; allowedUrls?: string[] },
  ) {}

  /** Plans each target's deploy, and writes nothing. */
  validateTargets(batch: TargetBatch, call: CallOptions): Answers<Validation> {
    return this.forEach(batch, call, async (_access, target) => {
      try {
        const input = inputFor(target, batch.source);
        const { warnings, revision, changed } = await this.engine.preview(
          { ...parseRequest('deploy', input, target.options), input },
          call,
        );
        return { problems: [], warnings: warnings.slice(0, MOST_PROBLEMS), revision: revision - Number(changed) };
      } catch (error) {
        if (!(error instanceof InvalidInput)) throw error;
        return { problems: error.problems.slice(0, MOST_PROBLEMS), warnings: [] };
      }
    });
  }

  /** Keeps each target's stored input, and the revision that it would go back to, from being collected. */
  pinTargets(batch: TargetBatch, call: CallOptions): Answers<null> {
    return this.forEach(batch, call, (access, { idPrefix, input }) => {
      const pin = { idPrefix, ...(isStoredInput(input) && { input: input.digest }) };
      return update(access, (record) => ({ ...record, pin }));
    });
  }

  unpinTargets(batch: TargetBatch, call: CallOptions): Answers<null> {
    return this.forEach(batch, call, (access, { idPrefix }) =>
      update(access, (record) => (record.pin?.idPrefix === idPrefix ? { ...record, pin: undefined } : record)),
    );
  }

  watchTargets(batch: TargetBatch, call: CallOptions): Answers<TargetHealth> {
    const options = { allowedUrls: this.options.allowedUrls ?? [], isLast: batch.isLast ?? false };
    return this.forEach(batch, call, (access, target) => watchTarget(access, target, options));
  }

  planUndo(batch: TargetBatch, call: CallOptions): Answers<UndoDecision> {
    return this.forEach(batch, call, async (access, { idPrefix, revision, options }) => {
      await checkCluster(access.worker, options.cluster);
      return decideUndo((await access.records.read()).record.revisions, idPrefix, revision);
    });
  }

  /** Says only whether the cluster answers. */
  probeTargets(batch: TargetBatch, call: CallOptions): Answers<null> {
    return this.forEach(batch, call, () => Promise.resolve(null));
  }

  /** Whatever keeps a target from being read makes it unreachable. The workflow decides how long to bear that. */
  private async forEach<T>(
    { targets }: TargetBatch,
    call: CallOptions,
    task: (access: ReleaseAccess, target: TargetRef) => Promise<T>,
  ): Answers<T> {
    const { kube } = this.options;
    const unreachable = (error: unknown): Unreachable => {
      call.signal?.throwIfAborted();
      return { unreachable: messageOf(error) };
    };
    if (call.signal) setMaxListeners(0, call.signal);
    const outage = await outageOf(kube);
    if (outage) return targets.map(() => ({ unreachable: outage }));
    return mapConcurrently(targets, (target) => {
      const scope = { release: target.release, serviceAccount: target.options.serviceAccount };
      return task(new ReleaseAccess(kube, scope, call), target).catch(unreachable);
    });
  }
}

/** Why a cluster does not answer, if it does not. */
export async function outageOf(kube: Kube): Promise<string | undefined> {
  const signal = AbortSignal.timeout(PROBE_MS);
  try {
    await kube.with({ signal, isUrgent: true }).getPath('/version');
    return undefined;
  } catch (error) {
    return signal.aborted ? `the cluster at ${kube.server} does not answer` : messageOf(error);
  }
}

/** A pin needs no lock: a run that is under way reads the record anew before each of its writes. */
async function update({ records }: ReleaseAccess, change: (record: ReleaseRecord) => ReleaseRecord): Promise<null> {
  await records.update(change, () => Promise.resolve());
  return null;
}

/** What it takes to undo a Rollout in one release. `made` is the revision that its deploy reported making, if any. */
export function decideUndo(revisions: Revision[], idPrefix: string, made?: number): UndoDecision {
  const isOurs = ({ run }: Revision): boolean => run.workflowId.startsWith(idPrefix);
  const present = revisions.at(-1);
  if (made === undefined && !revisions.some(isOurs)) return { state: 'not-needed' };
  if (!present) return { state: 'deployed-since', reason: 'the release has been destroyed since' };
  if (!isOurs(present))
    return {
      state: 'deployed-since',
      revision: present.number,
      reason: `revision ${present.number} has been deployed since`,
    };
  // Its deploy had `rollbackOnFailure`.
  if (present.rollbackTo && present.outcome === 'succeeded')
    return { state: 'rolled-back', to: present.rollbackTo, revision: present.number };
  const before = revisionBefore(revisions, idPrefix);
  return before ? { from: present.number, to: before.number } : { state: 'first-install', revision: present.number };
}
