import { setTimeout as sleep } from 'node:timers/promises';
import { client, kube } from '../support/index.js';
import { OUTCOMES, unlessAbsent, World } from './world.js';

/** The model's world on a real API server, with runs on a real Temporal. */
export class SandboxWorld extends World {
  constructor(namespace) {
    super(kube, namespace);
  }

  history = (name) => client.history({ name, namespace: this.namespace }).catch(unlessAbsent);

  async run(verb, name, { plan, options, atApproval }) {
    await this.ensureHome();
    const release = { name, namespace: this.namespace };
    const starts = {
      deploy: () => client.startDeploy(plan, options),
      rollback: () => client.startRollback(release, options),
      destroy: () => client.startDestroy(release, options),
    };
    const shown = [];
    try {
      const run = await starts[verb]();
      const ending = run.result();
      const ended = ending.then(Boolean, Boolean);
      while (atApproval && !(await Promise.race([ended, sleep(200)]))) {
        const progress = await run.progress().catch(() => undefined);
        if (!progress?.steps.some(({ state }) => state === 'approval')) continue;
        shown.push(progress);
        await this.answer(run, await atApproval());
        break;
      }
      return { outcome: 'succeeded', output: JSON.stringify([shown, await ending]) };
    } catch (error) {
      if (!OUTCOMES[error.name]) throw error;
      return { outcome: OUTCOMES[error.name], output: JSON.stringify([shown, error.message]) };
    }
  }

  private answer(run, outcome) {
    if (outcome === 'superseded') return this.supersede(run.info.release.name);
    return outcome ? run.cancel() : run.approve({ step: 'last' });
  }
}
