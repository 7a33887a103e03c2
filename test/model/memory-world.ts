import assert from 'node:assert/strict';
import { ACTIONS } from '../../src/engine/actions/index.js';
import { Engine } from '../../src/engine/engine.js';
import { parseRequest } from '../../src/engine/request.js';
import { HelmRenderer } from '../../src/helm/renderer.js';
import { Records } from '../../src/release/records.js';
import { MemoryServer } from './server/index.js';
import { OUTCOMES, World } from './world.js';

export const ABILITIES = { blueprints: [], renderer: new HelmRenderer() };

/** The real engine on an API server in memory. In place of Temporal, a run's steps are taken one after another. */
export class MemoryWorld extends World {
  readonly server;
  private open = new Set();
  private runs = 0;

  constructor(namespace = 'home') {
    const server = new MemoryServer();
    super(server.kube, namespace);
    this.server = server;
    server.store({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  }

  history = async (name) => (await new Records(this.kube, { name, namespace: this.namespace }).read()).record.revisions;

  requestOf(verb, name, { plan, options = {} } = {}) {
    const release = { name, namespace: this.namespace };
    return {
      ...parseRequest(verb, plan ? { ...plan, metadata: release } : release, options),
      input: plan && { ...plan, metadata: release },
    };
  }

  /** `atApproval` returns the outcome with which the run ends there, or nothing to approve. */
  async run(verb, name, { atApproval = () => undefined, ...given } = {}) {
    const request = this.requestOf(verb, name, given);
    const run = { runId: `run-${++this.runs}`, workflowId: verb, startedAt: this.runs };
    const lookUp = async ({ runId }) => (this.open.has(runId) ? 'open' : 'closed');
    // Each call gets an engine of its own, as if another worker took it, and so knows only what the cluster holds.
    const engine = () => new Engine({ ...ABILITIES, kube: this.kube, lookUp, laterRuns: async () => [] });
    const shown = [];
    const show = (result) => (shown.push(result), result);
    let ticket;

    const act = async (activity, step) => {
      const action = ACTIONS.find((each) => each.activity === activity);
      const result = show(await engine().act(action, { ticket, step, patienceMs: 0 }, {}));
      if (result.waiting) throw Object.assign(new Error(JSON.stringify(result.waiting)), { name: 'StepFailed' });
      return result;
    };
    const take = async (steps, outline) => {
      for (const { name: step, work, phases } of steps.filter(({ work }) => work)) {
        const stop = work.approval !== undefined && (await atApproval());
        if (stop === 'cancelled') throw Object.assign(new Error(stop), { name: 'Stopped' });
        if (stop) await this.supersede(name);
        let decided;
        for (const { activity } of work.actions) ({ decided = decided } = await act(activity, step));
        outline.leaving ??= decided?.leaving;
        await take(decided?.phases ?? phases ?? [], outline);
        for (const { activity } of work.lastActions ?? []) await act(activity, step);
      }
    };

    this.open.add(run.runId);
    const end = (outcome) => engine().finalize({ release: request.release, runId: run.runId, outcome, ticket }, {});
    try {
      const outline = show(await engine().open(request, run, {}));
      ({ ticket } = outline);
      if (!ticket) return { outcome: 'succeeded', output: JSON.stringify(shown) };
      if (verb === 'destroy') await act('deleteObjects', '(delete)');
      await take(outline.steps, outline).finally(async () => show(await engine().deleteHelpers(ticket, {})));
      if (verb !== 'destroy') await act('verify', '(verify)');
      if (verb !== 'destroy' && outline.leaving) await act('deleteObjects', '(prune)');
      show(await end('succeeded'));
      if (outline.deletesNamespace) await act('deleteNamespace', '(namespace)');
      return { outcome: 'succeeded', output: JSON.stringify(shown) };
    } catch (error) {
      const outcome = OUTCOMES[error.name];
      assert.ok(outcome, error);
      show(await end(outcome === 'refused' ? 'failed' : outcome));
      return { outcome, output: JSON.stringify([shown, error.message]) };
    } finally {
      this.open.delete(run.runId);
    }
  }
}
