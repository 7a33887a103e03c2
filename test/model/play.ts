import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { keyOf, labelOf } from '../../src/protocol/objects.js';
import { composedFrom, LOOK_ALIKES, PARTS, planOf, PLANTED, RELEASES, withSecret } from './operations.js';

const STRANGER = 'the stranger';
const DATA_KINDS = { PersistentVolumeClaim: 'claims', Namespace: 'namespaces', CustomResourceDefinition: 'crds' };
const labelled = (object) => object.metadata.labels?.['falsework.dev/release'];

/** An object without what differs from cluster to cluster, or is written by controllers. */
function comparable({
  status,
  metadata: { name, namespace, labels, annotations = {}, ownerReferences },
  spec,
  ...content
}) {
  const marks = Object.entries(annotations).filter(([key]) => !key.includes('kubernetes.io/'));
  const { volumeName, storageClassName, ...rest } = spec ?? {};
  const metadata = {
    name,
    namespace,
    labels,
    annotations: marks.map(([key, value]) => [key, key.endsWith('digest') ? 'salted' : value]).sort(),
    owners: ownerReferences?.map(({ name }) => name),
  };
  return JSON.parse(JSON.stringify({ ...content, metadata, spec: rest }));
}

const byKey = ([a], [b]) => a.localeCompare(b);
const contentOf = (live) =>
  [...live].sort(byKey).map(([key, object]) => [key, object.metadata.uid, comparable(object)]);

/**
 * Plays operations in a world, and checks the invariants after each. What belongs to whom is worked out here from
 * what was done, and never from a release's record. Returns the outcomes, and all objects after each operation.
 */
export async function play(world, operations, tally = {}) {
  const game = new Game(world, tally);
  const states = [];
  for (const operation of operations) {
    await game[operation.type](operation);
    states.push([...game.live].sort(byKey).map(([, object]) => comparable(object)));
  }
  return { tally, states };
}

class Game {
  /** By UID: `{ owner }`, and for an adopted object, `{ since, before }`: the revision, and what this was until then. */
  private origins = new Map();
  /** By release: the Plan and outcome of each revision, and the keys that its last success protects. */
  private releases = new Map(RELEASES.map((name) => [name, { revisions: new Map(), protected: [] }]));
  live = new Map();
  private serial = 0;
  /** Once an object passes for another, a release may refuse to go on, and may leave what it would have pruned. */
  private hasCopies = false;

  constructor(
    private world,
    private tally,
  ) {}

  async deploy(operation) {
    const { release, version, adopt, takeOver, alsoDelete, ending } = operation;
    // A custom resource whose kind nobody defines would only wait.
    const isDefined = operation.parts.includes('definition') || this.find('definition');
    const parts = operation.parts.filter((name) => name !== 'thing' || isDefined);
    const plan = planOf(this.world.namespace, { ...operation, parts }, ++this.serial);
    const secret = `${PLANTED}-${version}`;
    const options = {
      params: { planted: secret },
      adopt,
      alsoDelete,
      allowMassPrune: true,
      takeFrom: takeOver ? RELEASES.filter((each) => each !== release) : [],
    };
    const revert = () =>
      parts.includes('config') && this.world.edit(this.part('config'), { data: { version: 'reverted' } });
    const atApproval = ending === 'reverted' ? () => thenNothing(revert()) : () => ending;
    const outcome = await this.run('deploy', release, plan, {
      plan: withSecret(
        operation.composed ? composedFrom(plan, this.world.namespace, { ...operation, parts }) : plan,
        secret,
      ),
      options,
      atApproval,
    });
    if (outcome === 'failed') await this.rollback({ release, alsoDelete: [] });
  }

  async rollback({ release, back, alsoDelete, adopt }) {
    const { revisions } = this.releases.get(release);
    const history = await this.world.history(release);
    const target =
      back === undefined
        ? history.slice(0, -1).findLast(({ outcome }) => outcome === 'succeeded')
        : history.at(-1 - back);
    if (!target) return;
    const { plan, outcome: then } = revisions.get(target.number);
    if (plan.spec.steps.some(({ objects }) => objects.some(({ kind }) => kind === 'Thing')) && !this.find('definition'))
      return;
    const last = this.live.get(`ConfigMap/${this.world.namespace}/last-${release}`);
    const options = { revision: target.number, alsoDelete, adopt };
    await this.run('rollback', release, plan, { options, atApproval: () => 'cancelled' }, target.number);
    const now = this.live.get(`ConfigMap/${this.world.namespace}/last-${release}`);
    if (then !== 'succeeded' && plan.spec.steps.at(-1).approval)
      assert.deepEqual(now?.data, last?.data, 'a rollback went round an approval');
  }

  async destroy({ release, alsoDelete, adopt, how }) {
    await this.run('destroy', release, undefined, {
      options: { adopt, ...(how !== 'keepObjects' && { alsoDelete }), ...(how !== 'plain' && { [how]: true }) },
    });
  }

  async create({ part }) {
    const needs = { thing: 'definition', tenant: 'namespace' }[part];
    if (!this.find(part) && (!needs || this.find(needs)))
      await this.asStranger(() => this.world.create(this.part(part)));
  }

  /** Deletes an object, and makes one that passes for it. */
  async copy({ part }) {
    const { metadata: { name, namespace, labels, annotations } = {}, ...content } = this.find(part) ?? {};
    if (!name) return;
    this.hasCopies = true;
    await this.asStranger(async () => {
      await this.world.remove(this.find(part));
      await this.world.create({ ...content, metadata: { name, namespace, labels, annotations } });
    });
  }

  async edit({ part }) {
    if (this.find(part)) await this.asStranger(() => this.world.edit(this.find(part), { data: { version: 'edited' } }));
  }

  /** Makes a claim that the garbage collector would delete along with the ConfigMap. */
  async tie({ controller }) {
    const { apiVersion, kind, metadata } = this.find('config') ?? {};
    if (!metadata || this.find('tied')) return;
    const tied = this.part('tied');
    const ownerReferences = [
      { apiVersion, kind, name: metadata.name, uid: metadata.uid, ...(controller && { controller }) },
    ];
    await this.asStranger(() => this.world.create({ ...tied, metadata: { ...tied.metadata, ownerReferences } }));
  }

  async delete({ part }) {
    if (this.find(part)) await this.asStranger(() => this.world.remove(this.find(part)));
  }

  /** The home namespace comes back from a backup. Its objects have new UIDs, and the owners that they had. */
  async restore() {
    this.hasCopies = true;
    const before = await this.look(STRANGER);
    await this.world.restore(
      [...this.live.values()].filter(({ metadata }) => metadata.namespace === this.world.namespace),
    );
    await this.look(STRANGER);
    for (const [key, { metadata }] of this.live)
      if (before.has(key)) this.origins.set(metadata.uid, this.origins.get(before.get(key).metadata.uid));
  }

  private async run(verb, name, plan, request, target?) {
    const state = this.releases.get(name);
    const { options } = request;
    const versions = JSON.stringify((await this.world.history(name)).map(({ number }) => number));
    const { outcome, output } = await this.world.run(verb, name, request);
    this.tally[`${verb} ${outcome}`] = (this.tally[`${verb} ${outcome}`] ?? 0) + 1;
    const before = await this.look(name);
    const { number } = (await this.world.history(name)).at(-1) ?? {};
    if (number && !state.revisions.has(number)) state.revisions.set(number, { plan, outcome });
    const planned = (plan?.spec.steps ?? [])
      .filter(({ temporary }) => !temporary)
      .flatMap((step) => step.objects.map((object) => ({ step, object: this.placed(object) })));

    assert.ok(!output.includes(PLANTED), `a secret is in the output: ${output}`);
    assert.deepEqual(
      [...this.live.keys()].filter((key) => /\/helper-|^Lease/.test(key)),
      [],
      'a helper or a lock is left',
    );
    if (outcome === 'refused') {
      assert.deepEqual(contentOf(this.live), contentOf(before), 'a run that was refused changed something');
      assert.equal(
        JSON.stringify((await this.world.history(name)).map(({ number }) => number)),
        versions,
        'a run that was refused made a revision',
      );
      assert.ok(this.mayRefuse(name, planned, state), `${verb} of ${name} was refused for no reason: ${output}`);
    }
    state.hasGuards ||=
      outcome !== 'refused' && Boolean(plan?.spec.fixed ?? plan?.spec.steps.some(({ protect }) => protect));

    // With --adopt, the user confirms that copies which carry the release's label come from a restore.
    for (const object of options.adopt && outcome !== 'refused' ? before.values() : [])
      if (labelled(object) === name) (this.origins.get(object.metadata.uid).inheritors ??= []).push(name);
    const gone = [...before].filter(([key, { metadata }]) => this.live.get(key)?.metadata.uid !== metadata.uid);
    const isHomeGone =
      options.deleteNamespace &&
      outcome === 'succeeded' &&
      gone.some(([key]) => key === `Namespace//${this.world.namespace}`);
    for (const [key, object] of gone) {
      if (isHomeGone && [object.metadata.namespace, object.metadata.name].includes(this.world.namespace)) continue;
      const isReplaced = object.metadata.name === 'web' && planned.some(({ object }) => keyOf(object) === key);
      if (isReplaced && this.live.has(key))
        this.origins.set(this.live.get(key).metadata.uid, this.origins.get(object.metadata.uid));
      const why = isReplaced
        ? this.whyItCouldNotBeReplaced(object, { name, options, state })
        : this.whyItHadToStay(key, object, { verb, name, options, target, outcome, state });
      assert.ok(!why, `${verb} of ${name} deleted ${labelOf(object)}, which ${why}`);
    }
    if (isHomeGone) for (const each of RELEASES) this.releases.set(each, { revisions: new Map(), protected: [] });
    if (outcome === 'succeeded') this.afterSuccess(name, planned, { verb, number, target, options, before });
    return outcome;
  }

  private mayRefuse(name, planned, { hasGuards }) {
    const isInTheWay = ({ object }) => {
      const live = this.live.get(keyOf(object));
      const hasOtherSelector = live && !isDeepStrictEqual(live.spec?.selector, object.spec?.selector);
      return (
        live &&
        live.kind !== 'Namespace' &&
        (labelled(live) !== name || this.origins.get(live.metadata.uid).owner !== name || hasOtherSelector)
      );
    };
    return hasGuards || this.hasCopies || isControlled(this.find('tied')) || planned.some(isInTheWay);
  }

  private whyItCouldNotBeReplaced(object, { name, options, state }) {
    const { owner } = this.origins.get(object.metadata.uid);
    if (state.protected.includes(object.metadata.uid)) return 'is protected';
    if (owner !== name && labelled(object) !== name && !options.adopt && !options.takeFrom?.length)
      return `belongs to ${owner}`;
  }

  private whyItHadToStay(key, object, { verb, name, options, target, outcome, state }) {
    const { owner, since, inheritors = [] } = this.origins.get(object.metadata.uid);
    // A claim that its controller made is that controller's data.
    if (owner !== name && !inheritors.includes(name) && !isControlled(object)) return `belongs to ${owner}`;
    if (outcome !== 'succeeded') return 'a run that did not succeed must leave';
    if (options.keepObjects) return 'was to be kept';
    if (target < since) return `was adopted in revision ${since}`;
    if (verb !== 'destroy' && state.protected.includes(object.metadata.uid)) return 'is protected';
    if (DATA_KINDS[object.kind] && !options.alsoDelete.includes(DATA_KINDS[object.kind])) return 'holds data';
    if (key === keyOf(this.part('claim')) && this.find('user')) return 'a Deployment still mounts';
  }

  private afterSuccess(name, planned, { verb, number, target, options, before }) {
    const state = this.releases.get(name);
    const keys = new Set(planned.map(({ object }) => keyOf(object)));
    for (const [key, live] of this.live) {
      const origin = this.origins.get(live.metadata.uid);
      const wasLabelled = before.has(key) && labelled(before.get(key)) === name;
      if (keys.has(key) && origin.owner !== name && live.kind !== 'Namespace') {
        assert.ok(
          options.adopt || options.takeFrom?.length || wasLabelled,
          `${labelOf(live)} was taken from ${origin.owner} unasked`,
        );
        this.origins.set(
          live.metadata.uid,
          wasLabelled && origin.owner === STRANGER ? { owner: name } : { owner: name, since: number, before: origin },
        );
        // Whoever takes over a StatefulSet takes its claim with it.
        const disk =
          live.kind === 'StatefulSet' && this.live.get(`PersistentVolumeClaim/${this.world.namespace}/disk-db-0`);
        if (disk) (this.origins.get(disk.metadata.uid).inheritors ??= []).push(name);
      } else if (origin.owner === name && !keys.has(key)) {
        const mayStay =
          DATA_KINDS[live.kind] ||
          origin.since ||
          state.hasGuards ||
          this.hasCopies ||
          options.keepObjects ||
          (key === keyOf(this.part('config')) && this.find('tied'));
        assert.ok(mayStay, `it succeeded, and ${labelOf(live)} is still there, although it has left the Plan`);
        if (target < origin.since) this.origins.set(live.metadata.uid, origin.before);
        else if (verb === 'destroy')
          this.origins.set(live.metadata.uid, {
            inheritors: origin.inheritors,
            owner: options.keepObjects && live.kind !== 'Namespace' ? STRANGER : name,
          });
      }
    }
    for (const { object } of planned) {
      const live = this.live.get(keyOf(object));
      assert.ok(live, `it succeeded, and ${labelOf(object)} does not exist`);
      assert.deepEqual(live.data, object.data, `it succeeded, and ${labelOf(object)} is not as the Plan says`);
    }
    state.protected = planned
      .filter(({ step }) => step.protect)
      .map(({ object }) => this.live.get(keyOf(object)).metadata.uid);
    if (verb === 'destroy') state.revisions.clear();
  }

  /** Reads the world, and returns it as it was before. What is new was made by `maker`. */
  private async look(maker) {
    const before = this.live;
    this.live = new Map((await this.world.objects()).map((object) => [keyOf(object), object]));
    for (const { metadata } of this.live.values())
      if (!this.origins.has(metadata.uid))
        this.origins.set(metadata.uid, { owner: metadata.name === this.world.namespace ? STRANGER : maker });
    return before;
  }

  private async asStranger(act) {
    await act();
    await this.look(STRANGER);
  }

  private part = (name) => (PARTS[name] ?? LOOK_ALIKES[name])(this.world.namespace, 'theirs');
  private find = (name) => this.live.get(keyOf(this.part(name)));
  private placed = (object) =>
    object.kind === 'ConfigMap'
      ? { ...object, metadata: { namespace: this.world.namespace, ...object.metadata } }
      : object;
}

const isControlled = (claim) => claim?.metadata.name === 'tied' && claim.metadata.ownerReferences?.[0].controller;
const thenNothing = (pending) => (pending instanceof Promise ? pending.then(() => undefined) : undefined);
