import { asJson } from '../../../src/collections.js';
import { InvalidInput } from '../../../src/protocol/problems.js';
import { presentDigestOf } from '../../../src/release/record.js';
import { parseRollout } from '../../../src/rollouts/request.js';
import { progressOf } from '../../../src/rollouts/rules/progress.js';
import { react } from '../../../src/rollouts/rules/react.js';
import { initialState } from '../../../src/rollouts/rules/state.js';
import { decideUndo, ownDeployIn, standingIn, withBake } from '../../../src/rollouts/worker/records.js';

/** How long Temporal takes to say that no worker has picked up a question. */
const TIMEOUT_MS = 10_000;

/** A cluster with one release. A revision's digest is the version that it holds. */
class Site {
  record = { revisions: [], formerRevisions: [] };
  isLost = false;
  /** What a look finds. */
  health = { state: 'healthy' };
  failsAt;

  get version() {
    return presentDigestOf(this.record.revisions);
  }

  get isLocked() {
    return this.record.revisions.at(-1)?.outcome === 'running';
  }

  commit(essence, run, more = {}) {
    const number = (this.record.revisions.at(-1)?.number ?? 0) + 1;
    this.record.revisions.push({ number, essence, outcome: 'succeeded', run, ...more });
    return number;
  }
}

/** Temporal and the clusters, around the real rules and the real readings of a record. Time passes only when told to. */
export class World {
  now = 1_000_000;
  sites = new Map();
  runs = new Map();
  rollouts = [];
  /** Is told of each effect, and of each revision just before it is committed. */
  observer = {};

  /** Each wave is its number of targets, or that with its settings. The targets are `t00`, `t01`, `t10` and so on. */
  constructor(waves, { installed = 'old', ...spec } = {}) {
    const all = waves.map((wave) => (typeof wave === 'number' ? { size: wave } : wave));
    this.waves = all.map(({ size = 1, ...wave }, at) => ({
      name: `w${at}`,
      targets: Array.from({ length: size }, (_, index) => `t${at}${index}`),
      ...wave,
    }));
    this.spec = spec;
    for (const name of this.waves.flatMap(({ targets }) => targets)) {
      this.sites.set(name, new Site());
      if (installed) this.hotfix(name, installed);
    }
    this.now++;
  }

  start(version) {
    const targets = [...this.sites.keys()].map((name) => ({ name, namespace: name, taskQueue: name }));
    const spec = { source: { kind: 'Plan', version }, targets, waves: this.waves, ...this.spec };
    const request = parseRollout(
      { apiVersion: 'falsework.dev/v1', kind: 'Rollout', metadata: { name: 'shop' }, spec },
      undefined,
      'own',
    );
    const origin = { tag: `tag${this.rollouts.length}`, startedAt: this.now, surroundings: { notifies: true } };
    const rollout = new Rollout(this, version, initialState(request, origin));
    this.rollouts.push(rollout);
    rollout.send({ kind: 'resumed' });
    return rollout;
  }

  hotfix(name, version) {
    const site = this.sites.get(name);
    if (!site.isLocked) site.commit(version, { workflowId: 'by hand', startedAt: this.now });
  }

  destroy(name, workflowId = 'by hand') {
    const { record } = this.sites.get(name);
    const last = record.revisions.at(-1);
    if (last) last.destroyed = { run: { workflowId } };
    record.formerRevisions.push(...record.revisions.splice(0));
  }

  get versions() {
    return [...this.sites.values()].map(({ version }) => version);
  }

  /** What can happen next, without time passing. */
  get moves() {
    const runs = [...this.runs.values()].filter((run) => run.canMove).map((run) => () => run.move());
    return [...this.rollouts.flatMap((rollout) => rollout.moves), ...runs];
  }

  /** Lets all happen that does within some time, or until a condition holds. */
  pass(ms, isDone = () => false) {
    const end = this.now + ms;
    for (let moved = 0; !isDone();) {
      const [move] = this.moves;
      if (move && ++moved > 10_000) throw new Error('The Rollout is spinning.');
      if (move) move();
      else if (this.now >= end) return;
      else [this.now, moved] = [Math.min(end, ...this.rollouts.map(({ nextAt }) => nextAt)), 0];
    }
  }
}

/** A deploy, rollback or destroy of one target. */
class Run {
  constructor(world, rollout, { target, workflowId, verb, payload }) {
    Object.assign(this, {
      world,
      rollout,
      target,
      workflowId,
      verb,
      site: world.sites.get(target),
      startedAt: world.now,
    });
    this.options = verb === 'deploy' ? payload.options : payload;
  }

  get canMove() {
    return (
      !this.end &&
      !this.site.isLost &&
      !this.site.isSlow?.(this) &&
      Boolean(this.revision ?? (this.isCancelled || !this.site.isLocked))
    );
  }

  move() {
    const { site, verb, options, rollout, workflowId, startedAt } = this;
    if (this.revision) {
      const outcome = this.isCancelled ? 'cancelled' : this.revision.essence === site.failsAt ? 'failed' : 'succeeded';
      this.revision.outcome = outcome;
      return this.finish(
        outcome === 'succeeded'
          ? { outcome, revision: this.revision.number, changed: true }
          : { outcome, reason: outcome },
      );
    }
    if (this.isCancelled) return this.finish({ outcome: 'cancelled', reason: 'its run was cancelled' });
    if (options.fromDigest !== site.version) return this.finish({ outcome: 'superseded', reason: 'superseded' });
    const { revisions } = site.record;
    if (verb === 'deploy' && site.version === rollout.version && revisions.at(-1).outcome === 'succeeded')
      return this.finish({ outcome: 'succeeded', revision: revisions.at(-1).number, changed: false });

    this.world.observer.onCommit?.(this);
    if (options.undo) for (const each of revisions) if (each.number > (options.revision ?? 0)) each.isUndone = true;
    if (verb === 'destroy') {
      this.world.destroy(this.target, workflowId);
      return this.finish({ outcome: 'succeeded' });
    }
    const essence =
      verb === 'deploy' ? rollout.version : revisions.find(({ number }) => number === options.revision)?.essence;
    site.commit(
      essence,
      { workflowId, startedAt },
      { outcome: 'running', partOf: options.partOf, rollbackTo: options.revision, approvals: options.approvals },
    );
    this.revision = revisions.at(-1);
  }

  finish(end) {
    this.end = end;
    this.onEnd?.(end);
  }
}

class Rollout {
  /** Events that are on their way, and questions that are out. */
  events = [];
  questions = [];
  notified = [];

  constructor(world, version, state) {
    Object.assign(this, { world, version, state });
  }

  get progress() {
    return progressOf(this.state);
  }

  get nextAt() {
    return Math.min(this.wakeAt ?? Infinity, ...this.questions.map(({ at }) => at + TIMEOUT_MS));
  }

  get moves() {
    const { world, events, questions } = this;
    if (this.state.isOver) [this.wakeAt, events.length, questions.length] = [undefined, 0, 0];
    const isDue = ({ target, at }) => !world.sites.get(target).isLost || world.now >= at + TIMEOUT_MS;
    return [
      ...events.slice(0, 1).map(() => () => this.send(events.shift())),
      ...questions.filter(isDue).map((question) => () => this.answer(question)),
      ...(this.wakeAt <= world.now ? [() => this.send({ kind: 'tick' })] : []),
    ];
  }

  send(event) {
    const before = JSON.stringify(this.state);
    const { state, effects, wakeAt, reply } = react(this.state, event, this.world.now);
    if (JSON.stringify(this.state) !== before)
      throw new Error('The rules have changed the state that they were given.');
    [this.state, this.wakeAt] = [asJson(state), wakeAt];
    for (const effect of effects) this.perform(effect);
    return reply;
  }

  /** Gives the reply, or the refusal. */
  command(command, given) {
    try {
      return this.send({ kind: 'command', command, given });
    } catch (error) {
      if (error instanceof InvalidInput) return error;
      throw error;
    }
  }

  /** As after continuing as new, or with an earlier state, after a reset. */
  resume(state = this.state) {
    for (const run of this.world.runs.values()) if (run.rollout === this) run.onEnd = undefined;
    for (const event of this.events.splice(0))
      if (event.kind === 'started' && state === this.state) state = react(state, event, this.world.now).state;
    this.questions.length = 0;
    this.state = {
      ...state,
      targets: state.targets.map((target) =>
        target.run ? { ...target, run: { ...target.run, hasStarted: true } } : target,
      ),
    };
    this.send({ kind: 'resumed' });
  }

  perform(effect) {
    const { world, events } = this;
    const { kind, target, id, workflowId } = effect;
    world.observer.onEffect?.(this, effect);
    if (kind === 'notify') this.notified.push(effect.about);
    if (kind === 'ask') this.questions.push({ ...effect, at: world.now });
    if (kind === 'cancel' && world.runs.has(workflowId)) world.runs.get(workflowId).isCancelled = true;
    if (kind !== 'start') return;
    const wasFound = world.runs.has(workflowId) && !world.runs.get(workflowId).end;
    events.push({ kind: 'started', target, id, ...(wasFound && { wasFound }) });
    const onEnd = (end) => events.push({ kind: 'ended', target, id, end });
    if (!wasFound) world.runs.set(workflowId, Object.assign(new Run(world, this, effect), { onEnd }));
  }

  answer(asked) {
    const { target, id, question, query } = asked;
    this.questions.splice(this.questions.indexOf(asked), 1);
    const site = this.world.sites.get(target);
    const answer = site.isLost ? { unreachable: 'no worker' } : ANSWERS[question](site, query, this);
    this.send({ kind: 'answers', answers: [{ target, id, answer: asJson(answer) }] });
  }
}

const ANSWERS = {
  surveyTargets(site, query, { version }) {
    if (site.version === query.unlessAt) return { isSame: true };
    const review = { params: { version }, changes: site.version === version ? [] : [`update to ${version}`] };
    return {
      ...standingIn(site.record, query),
      review: site.problem ? undefined : review,
      problems: site.problem ? [{ message: site.problem }] : [],
      warnings: site.warnings ?? [],
    };
  },
  followTargets(_site, { workflowId }, { world }) {
    const { end = undefined } = world.runs.get(workflowId) ?? { end: { outcome: 'cancelled', reason: 'unknown' } };
    return end ? { end } : { reason: 'web: 0 of 1 ready' };
  },
  watchTargets(site, query, { world }) {
    const digest = ownDeployIn(site.record, query)?.essence ?? query.digest;
    if (site.version !== digest) return { state: 'replaced', reason: 'another revision has been deployed since' };
    site.looks = (site.looks ?? 0) + 1;
    return { digest, ...(typeof site.health === 'function' ? site.health(world.now) : site.health) };
  },
  planUndo: (site, query) => decideUndo(site.record, query),
  updateRecords(site, query) {
    Object.assign(site.record.revisions.at(-1) ?? {}, withBake(site.record, query).revisions.at(-1));
    return {};
  },
};
