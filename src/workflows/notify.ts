import {
  CancellationScope,
  ChildWorkflowCancellationType,
  log,
  ParentClosePolicy,
  proxyActivities,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { approveCommand } from '../protocol/approvals.js';
import { messageOf } from '../protocol/problems.js';
import { changeLines, type Notification } from '../protocol/progress.js';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/workflows.js';
import { titleOf } from './details.js';
import type { ProgressTracker } from './progress.js';

const { postNotification } = proxyActivities<Activities>({
  startToCloseTimeout: '15 seconds',
  scheduleToCloseTimeout: '1 day',
  retry: { initialInterval: '1 second', maximumInterval: '5 minutes' },
});

/** Posts one message. It is a workflow of its own, so that its retries outlast the run and never hold it up. */
export function notify(notification: Notification): Promise<void> {
  return postNotification(notification);
}

/** Tells a team what a run asks of them, and how it ended. */
export class Notifier {
  /** Off for a dry run and a repeat, and on a worker that has no webhook. */
  isOn = false;
  /** Off for a run that is part of something larger, which has one outcome for all. */
  tellsOutcome = true;

  constructor(private readonly tracker: ProgressTracker) {}

  ask(step: string, prompt = ''): void {
    const { progress } = this.tracker;
    const command = progress.release ? approveCommand(progress.release, step, progress.revision) : '';
    void this.say(`step ${step} waits for approval`, [prompt, command, ...changeLines(progress)]);
  }

  async end(outcome: string, details?: string[]): Promise<void> {
    if (this.tellsOutcome) await this.say(outcome, details);
  }

  private async say(news: string, details: string[] = []): Promise<void> {
    const { progress, story } = this.tracker;
    if (!this.isOn || !progress.release) return;
    const { workflowId, runId } = workflowInfo();
    await startNotification({
      release: progress.release,
      run: { workflowId, runId },
      headline: `${titleOf(progress, story)}: ${news}.${story.by ? ` Started by ${story.by} (as reported).` : ''}`,
      details: [story.note ?? '', ...details].filter(Boolean),
    });
  }
}

/** Returns when Temporal has the message, and never fails. */
export async function startNotification(notification: Notification): Promise<void> {
  const { namespace, name } = notification.release;
  const start = (): Promise<unknown> =>
    startChild(notify, {
      args: [notification],
      workflowId: `notify-${uuid4()}`,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      parentClosePolicy: ParentClosePolicy.ABANDON,
      cancellationType: ChildWorkflowCancellationType.ABANDON,
      staticSummary: `Notify about ${[namespace, name].filter(Boolean).join('/')}`,
    });
  await CancellationScope.nonCancellable(start).catch((error: unknown) =>
    log.warn('A notification was not sent', { cause: messageOf(error) }),
  );
}
