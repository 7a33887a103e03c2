import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { Progress } from '../../protocol/progress.js';
import type { RolloutProgress, TargetProgress } from '../../protocol/rollouts.js';
import { RunHandle } from '../handle.js';

/** Each answer may cost a query, so a table that is redrawn often asks few targets, and seldom. */
const MOST_ASKED = 10;
const ASK_EVERY_MS = 3000;

/** Asks the deploys of a Rollout's targets what they wait for, which its own workflow does not know. */
export class TargetWaits {
  private readonly answers = new LRUCache<string, Promise<Progress | undefined>>({ max: 100, ttl: ASK_EVERY_MS });

  constructor(private readonly client: Client) {}

  async addTo(progress: RolloutProgress): Promise<RolloutProgress> {
    const asked = progress.targets.filter(({ workflowId, reason }) => workflowId && !reason).slice(0, MOST_ASKED);
    const explain = async (target: TargetProgress): Promise<TargetProgress> =>
      asked.includes(target) ? { ...target, reason: await this.reasonOf(progress.name, target) } : target;
    return { ...progress, targets: await Promise.all(progress.targets.map(explain)) };
  }

  private async reasonOf(name: string, { namespace, workflowId = '' }: TargetProgress): Promise<string | undefined> {
    if (!this.answers.has(workflowId)) {
      const run = new RunHandle(this.client, { release: { name, namespace }, workflowId, runId: '', isAttached: true });
      this.answers.set(
        workflowId,
        run.progress().catch(() => undefined),
      );
    }
    const { steps = [], reason } = (await this.answers.get(workflowId)) ?? {};
    const asking = steps.find(({ state }) => state === 'approval');
    if (asking)
      return `a step waits for approval; for its cluster, run: falsework approve ${name} ${asking.name} -n ${namespace}`;
    const waiting = steps.find((step) => step.state === 'running' && step.reason);
    return waiting ? `${waiting.name}: ${waiting.reason}` : reason;
  }
}
