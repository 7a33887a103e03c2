import { compare, wasOverwritten, writes } from '../../src/engine/decide/compare.js';
import { holdsData, reasonsToKeep } from '../../src/engine/decide/deletion.js';
import { rollbackTarget, VERB_RULES } from '../../src/engine/decide/goal.js';
import { decide, isIdle } from '../../src/engine/decide/index.js';
import { withCompletions } from '../../src/engine/decide/tasks.js';
import { outputExpressions, outputsOf } from '../../src/engine/decide/outputs.js';
import { outlineOf } from '../../src/engine/decide/outline.js';
import { donorsOf, entriesNotIn, helpersOf, isOurs } from '../../src/engine/decide/ownership.js';
import { place } from '../../src/engine/decide/placement.js';
import * as records from '../../src/engine/decide/record.js';
import { safeOutline, safeProblems } from '../../src/engine/redaction.js';
import { maskOf } from '../../src/engine/model/mask.js';
import { emptyPlan, PlanIndex } from '../../src/engine/model/plan-index.js';
import { readResource } from '../../src/plan/compile.js';
import { keyOf } from '../../src/protocol/objects.js';
import { emptyRecord } from '../../src/release/record.js';
import { SimulatedCluster } from './simulated-cluster.js';

const CLUSTER_WIDE = new Map(
  ['v1 Namespace', 'v1 PersistentVolume', 'apiextensions.k8s.io/v1 CustomResourceDefinition'].map((type) => [
    type,
    { namespaced: false },
  ]),
);

/** Runs the real decisions against a cluster in memory. What is here stands in for `observe/` and `actions/`. */
export class SimulatedWorld {
  cluster = new SimulatedCluster();
  records = new Map();
  private store = new Map();
  private runs = 0;

  constructor(readonly namespace = 'home') {
    this.cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  }

  objects = () => [...this.cluster.objects.values()];
  create = (object) => this.cluster.create(object, 'stranger');
  edit = (object, fields) => this.cluster.edit(object, fields);
  remove = (object) => this.cluster.delete(object);
  restore = (objects) => objects.forEach((object) => this.cluster.renew(object));
  history = (name) => this.recordOf(name).revisions;
  recordOf = (name) => this.records.get(name) ?? { ...emptyRecord(), salt: name };

  /** Decides a run, and changes nothing. `seen` overrides parts of the snapshot. */
  plan(verb, name, { plan = undefined, options = {}, secrets = [], seen = {}, answers = {} } = {}) {
    const release = { name, namespace: this.namespace };
    const record = this.recordOf(name);
    const history = record.revisions;
    const origin =
      verb === 'rollback'
        ? rollbackTarget({ verb, release, options }, history)
        : verb === 'destroy' && !options.keepObjects
          ? history.at(-1)
          : undefined;
    if (plan?.spec.parameters) ({ plan } = readResource(plan, []).compile({}));
    const steps = plan?.spec.steps.map((step) => ({ needs: [], objects: [], ...step }));
    const given =
      plan && place({ ...plan, metadata: release, spec: { ...plan.spec, steps } }, CLUSTER_WIDE, false, []).plan;
    const stored = given
      ? { plan: given, kind: 'Plan', facts: {}, secrets, secretParameters: secrets }
      : (this.store.get(origin?.plan) ?? emptyPlan(release));
    const index = new PlanIndex(stored, false, { verb });
    const goal = { ...VERB_RULES[verb], release, options, index, origin, warnings: [] };
    const snapshot = {
      ...this.cluster.observe(),
      outputs: this.outputsIn(index),
      record,
      version: this.records.has(name) ? '1' : undefined,
      runId: `run-${this.runs + 1}`,
      history,
      donors: donorsOf(goal).map((donor) => this.recordOf(donor.name)),
      ...seen,
    };
    for (const dryRuns = new Map(); ;) {
      const decision = decide(goal, snapshot, dryRuns);
      if (decision.untried.length === 0) return { goal, snapshot, decision };
      for (const change of decision.untried)
        dryRuns.set(change.key, { ...this.cluster.dryRun(change), ...answers[change.object.metadata.name] });
    }
  }

  /** `atApproval` returns the outcome with which the run ends there, or nothing to approve. */
  run(verb, name, { atApproval = () => undefined, ...request } = {}) {
    const canRun =
      verb !== 'rollback' ||
      succeeds(() => rollbackTarget({ verb, release: { name }, options: request.options ?? {} }, this.history(name)));
    if (!canRun) return { outcome: 'refused', output: '' };
    const { goal, snapshot, decision } = this.plan(verb, name, request);
    const mask = maskOf(
      [goal.index.stored, ...snapshot.history.map(({ plan }) => this.store.get(plan))].flatMap(
        ({ secrets }) => secrets,
      ),
    );
    const masks = { text: mask, parameters: mask };
    if (decision.problems.length > 0)
      return { outcome: 'refused', output: JSON.stringify(safeProblems(decision.problems, masks)) };
    const output = JSON.stringify(
      safeOutline(
        outlineOf(goal, decision, () => []),
        masks,
      ),
    );
    if (isIdle(goal, snapshot, decision)) return { outcome: 'succeeded', output };

    const { runId } = snapshot;
    const context = {
      verb,
      release: goal.release,
      runId,
      revision: decision.revision,
      keepObjects: goal.options.keepObjects,
    };
    this.store.set(runId, goal.index.stored).set(`${runId}-adopted`, records.adoptedIn(decision));
    const stored = { plan: runId, source: '', captures: {}, adopted: `${runId}-adopted` };
    this.records.set(name, records.withIntent(goal, decision, { runId, startedAt: ++this.runs }, stored));
    if (goal.endsRelease) this.prune(goal);
    const outcome = this.runSteps(goal, decision, runId, atApproval) ?? this.verify(goal, runId) ?? 'succeeded';
    this.deleteAllowed(goal, helpersOf(this.objects(), { release: goal.release, runId, holdsLock: true }));
    if (outcome === 'succeeded' && !goal.endsRelease) this.prune(goal);

    const record = { ...this.recordOf(name), helpers: [] };
    const unidentified = records
      .unidentifiedIn(record)
      .flatMap((entry) => this.cluster.objects.get(keyOf(entry)) ?? []);
    const ended = records.withOutcome(
      record,
      { ...context, outcome },
      new Map(unidentified.map((each) => [keyOf(each), each])),
      '',
    );
    this.records.set(name, outcome === 'succeeded' ? records.afterSuccess(ended, goal.index, context) : ended);
    if (outcome === 'succeeded' && decision.deletesNamespace) this.deleteHome();
    return { outcome, output };
  }

  private outputsIn(index) {
    const outputs = index.plan.spec.steps.flatMap((step) => outputsOf(index, step));
    return Object.fromEntries(
      outputs.flatMap(({ id, from, value }) => {
        const self = this.cluster.objects.get(keyOf(from));
        return self ? [[id, outputExpressions.evaluate(value, { self, terminationMessage: '' })]] : [];
      }),
    );
  }

  private changesOf({ index: unfilled, release }, itemsIn, runId) {
    const index = unfilled.withOutputs(this.outputsIn(unfilled));
    const items = itemsIn(index);
    const [baseline, observed] = [{ index, record: this.recordOf(release.name), runId }, this.cluster.observe()];
    const doubtful = compare(items, baseline, observed, new Map()).filter((each) => each.mayHaveDrifted);
    return compare(items, baseline, observed, new Map(doubtful.map((each) => [each.key, this.cluster.dryRun(each)])));
  }

  private runSteps(goal, decision, runId, atApproval) {
    const { name } = goal.release;
    for (const { step, asksApproval } of decision.steps.filter(({ runs }) => runs)) {
      const stopped = asksApproval && atApproval();
      if (stopped) return stopped;
      const changes = this.changesOf(goal, (index) => index.itemsOf(step), runId);
      if (changes.some(({ action }) => action === 'refuse')) return 'failed';
      for (const { key, action, manifest, live } of changes.filter(writes)) {
        if (action === 'replace') this.cluster.delete(live);
        if (action === 'create' || action === 'replace')
          this.records.set(name, records.withoutUids(this.recordOf(name), [key]));
        const labels = {
          ...manifest.metadata.labels,
          ...((step.temporary || step.onDestroy) && { 'falsework.dev/run': runId }),
        };
        const written = this.cluster.apply(
          { ...manifest, metadata: { ...manifest.metadata, labels } },
          `${this.namespace}/${name}`,
        );
        if (written.kind === 'Job') this.records.set(name, withCompletions(this.recordOf(name), [written]));
      }
      if (step.readiness) return 'failed';
    }
  }

  private verify(goal, runId) {
    const lasting = (index) =>
      [...index.items.values()].filter(
        ({ step, object }) => !step.temporary && !step.onDestroy && object.kind !== 'Job',
      );
    return this.changesOf(goal, lasting, runId).some((each) => each.action === 'create' || wasOverwritten(each))
      ? 'failed'
      : undefined;
  }

  private prune(goal) {
    const { objects, revisions } = this.recordOf(goal.release.name);
    const going = [];
    for (const [key, entry] of entriesNotIn(goal.index, objects)) {
      const live = this.cluster.objects.get(key);
      if (!live || !isOurs(live, entry, goal.release)) continue;
      const before =
        entry.givingBack && revisions.map(({ adopted }) => this.store.get(adopted)?.[key]).findLast(Boolean);
      if (before) this.cluster.apply(before);
      else if (entry.givingBack || goal.options.keepObjects)
        this.cluster.edit(live, { metadata: { ...live.metadata, labels: {} } });
      else if (!entry.kept) going.push(live);
    }
    this.deleteAllowed(goal, going);
  }

  private deleteAllowed({ release }, objects) {
    const kept = objects.some(holdsData)
      ? reasonsToKeep(objects, { release, neighbours: this.cluster.observe().neighbours })
      : new Map();
    for (const object of objects) if (!kept.has(object)) this.cluster.delete(object);
  }

  private deleteHome() {
    const home = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.namespace } };
    this.cluster.delete(home);
    this.cluster.create(home);
    this.records.clear();
  }
}

function succeeds(task) {
  try {
    return Boolean(task());
  } catch (error) {
    if (error.name !== 'InvalidInput') throw error;
  }
}
