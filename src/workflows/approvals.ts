import { CancellationScope, condition, defineSignal, setHandler } from '@temporalio/workflow';
import type { RunContext } from '../activities/index.js';
import { APPROVE_SIGNAL } from '../protocol/workflows.js';
import { regular } from './activities.js';

export class Approvals {
  private readonly given = new Set<string>();
  private readonly asked = new Set<string>();

  constructor() {
    const approve = (step: unknown): void => {
      // Without a name it covers only what is waiting now, never a question that has not been asked.
      const names = step === undefined || step === null || step === '' ? [...this.asked] : [step];
      for (const name of names) if (typeof name === 'string') this.given.add(name);
    };
    setHandler(defineSignal<[unknown]>(APPROVE_SIGNAL), approve, {
      description: 'Takes the name of a step, as a JSON string',
    });
  }

  /** The activity is there to renew the lock, and to notice if another run wants it. */
  async of(step: string, context: RunContext): Promise<void> {
    if (this.given.has(step)) return;
    this.asked.add(step);
    const scope = new CancellationScope();
    try {
      const holding = regular(`Wait for approval of ${step}`, { isAbandoned: true });
      await scope.run(() => Promise.race([condition(() => this.given.has(step)), holding.awaitApproval(context)]));
    } finally {
      scope.cancel();
      this.asked.delete(step);
    }
  }
}
