// The laws of docs/guarantees.md. None of them needs to know what a Plan should come to.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect } from '@jest/globals';
import { changedFields } from '../../src/engine/model/fields.js';
import { toYaml } from '../../src/plan/yaml/index.js';
import { labelOf } from '../../src/protocol/objects.js';
import {
  client,
  delayed,
  eventually,
  folderWith,
  get,
  kube,
  list,
  observe,
  ref,
  setPodRules,
  temporal,
  unique,
} from '../support/index.js';
import { approving, DOORS } from './doors.js';
import { hashOf, PASSWORD } from './features.js';
import { inputOf, unwrapped } from './plans.js';

const KINDS = ['ConfigMap', 'Secret', 'Deployment', 'Job'];
const isBookkeeping = ({ metadata }) => /^(falsework\.|kube-root-ca)/.test(metadata.name);
/** A step's own name, whichever module it is in. */
const leafOf = (step) => step.replace(/^[ab]\.(?=[ab])/, '');

/** Checks all six laws on a Plan of this shape. `door` is the one that is compared with a deploy from code. */
export async function checkLaws(shape, door) {
  const [wrapped, plain, fresh] = [shape, unwrapped(shape), shape].map((each) => new Release(each));

  const [install, plainInstall] = await Promise.all([wrapped.deploy('v1'), plain.deploy('v1')]);
  await wrapped.repeat('v1');
  const [upgrade, plainUpgrade, entered] = await Promise.all([
    wrapped.deploy('v2'),
    plain.deploy('v2'),
    fresh.enter(door, 'v2'),
  ]);
  await wrapped.repeat('v2');

  law('Wrapping does not matter', () => {
    for (const [ours, theirs] of [
      [install, plainInstall],
      [upgrade, plainUpgrade],
    ]) {
      expect(ours.objects).toEqual(theirs.objects);
      expect(ours.restarted).toEqual(theirs.restarted);
      // What is not known beforehand counts as changing, so a gate may ask where a literal would not have made it.
      const gates = ({ asked, jobs }) =>
        [...asked.map(leafOf), ...jobs.filter((name) => name.endsWith('-safe'))].sort();
      expect(gates(ours)).toEqual(ours.hadUnknowns ? expect.arrayContaining(gates(theirs)) : gates(theirs));
      const ofPart = ({ jobs }, part) => jobs.filter((name) => name.startsWith(part) && !name.endsWith('-safe'));
      for (const part of ['a-', 'b-']) expect(ofPart(ours, part)).toEqual(ofPart(theirs, part));
    }
  });
  law(`Neither the path nor the door (${door}) matters`, () =>
    expect(entered ?? upgrade.objects).toEqual(upgrade.objects),
  );

  const [back, newest] = await Promise.all([wrapped.rollBack(), plain.queue(['v3', 'v4', 'v5'])]);
  law('The path does not matter', () => expect(back).toEqual(install.objects));
  law('The newest request wins', () => expect(newest).toEqual(['v1', 'v2', 'v3', 'v4', 'v5']));
  const overtaken = await plain.overtake('v6', 'v5');
  law('The newest request wins, even if it is a repeat', () => expect(overtaken).toEqual(['Superseded', 'v5']));
}

function law(name, check) {
  try {
    check();
  } catch (error) {
    throw Object.assign(error, { message: `${name}:\n${error.message}` });
  }
}

/** One Plan, in a namespace of its own. */
class Release {
  readonly release = { name: 'app', namespace: unique('law') };

  constructor(private shape) {}

  /** Deploys from code, and holds the diff to what is then written. */
  async deploy(version) {
    const { source, params } = await this.input(version);
    const diff = await client.diff(source, { params });
    const before = await this.live();
    const observer = await observe(this.release.namespace, KINDS);
    const run = await client.startDeploy(source, { params });
    const { result, asked } = await approving(this.release, run.result());
    const events = (await observer.events()).filter(({ object }) => !isBookkeeping(object));
    const after = await this.live();

    law('The diff tells the truth', () => expect(untruthsOf(diff, before, after, events)).toEqual([]));
    const history = await temporal.workflow.getHandle(run.info.workflowId, run.info.runId).fetchHistory();
    const shown = JSON.stringify([diff, result]);
    law('No secret is shown', () => expect(shown + decoded(history)).not.toContain(PASSWORD));
    const passwordsIn = (objects) =>
      [...objects].flatMap(([label, { data }]) =>
        before.has(label) && /(?<!rotated)-(key|made-up)$/.test(label) ? [[label, data.key]] : [],
      );
    law('No password changes unasked', () => expect(passwordsIn(after)).toEqual(passwordsIn(before)));
    law('No lock is left', () => expect(after.has('lock')).toBe(false));

    const generationOf = (objects, key) => objects.get(key)?.metadata.generation;
    return {
      asked,
      objects: comparable(after),
      jobs: events.filter(({ type, kind }) => type === 'ADDED' && kind === 'Job').map(({ name }) => name),
      restarted: [...before]
        .filter(([key, { kind }]) => kind === 'Deployment' && generationOf(after, key) > generationOf(before, key))
        .map(([, { metadata }]) => metadata.name)
        .sort(),
      hadUnknowns: diff.steps.some(({ unknown }) => unknown),
    };
  }

  async repeat(version) {
    const { source, params } = await this.input(version);
    const record = () => get('Secret', this.release.namespace, 'falsework.app');
    const [before, stored] = [await this.live(), await record()];
    const { changed } = await client.diff(source, { params });
    const { result, asked } = await approving(this.release, client.deploy(source, { params }));
    const [after, now] = [await this.live(), await record()];
    const versionsOf = (objects) => [...objects].map(([key, object]) => [key, object.metadata.uid, contentOf(object)]);
    law('A repeat does nothing', () =>
      expect([changed, result.changed, asked, versionsOf(after), now]).toEqual([
        false,
        false,
        [],
        versionsOf(before),
        stored,
      ]),
    );
  }

  async enter(door, version) {
    const { folder, params } = await this.input(version);
    const answer = await DOORS[door]({ release: this.release, folder, params, prepare: this.serveFiles });
    const objects = comparable(await this.live());
    if (answer !== 'refused') return objects;
    law('A refusal comes before any write', () => expect(objects).toEqual({}));
  }

  async rollBack() {
    await approving(this.release, client.rollback(this.release));
    return comparable(await this.live());
  }

  /** Starts deploys that must all wait for a lock, frees that, and returns the versions in the order in which they ran. */
  async queue(versions) {
    const lock = ref('Lease', this.release.namespace, 'falsework.app');
    const { apiVersion, kind, ...metadata } = lock;
    const holder = JSON.stringify({
      workflowId: 'elsewhere',
      runId: 'elsewhere',
      temporalNamespace: 'elsewhere',
      startedAt: 0,
    });
    const spec = {
      holderIdentity: 'elsewhere',
      leaseDurationSeconds: 3600,
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    };
    await kube.create({
      apiVersion,
      kind,
      metadata: { ...metadata, annotations: { 'falsework.dev/holder': holder } },
      spec,
    });
    const runs = [];
    for (const version of versions) {
      const { source, params } = await this.input(version);
      runs.push(await client.startDeploy(source, { params, ifBusy: 'wait' }));
    }
    for (const run of runs)
      await eventually(async () => expect((await run.progress()).reason).toMatch(/waiting for workflow/));
    await kube.delete(lock);
    await approving(this.release, Promise.all(runs.map((run) => run.result())));
    return (await client.history(this.release)).map(({ params }) => params.version);
  }

  /** Repeats what is deployed while an older deploy has yet to reach a worker. Returns how that ends, and what runs. */
  async overtake(older, deployed) {
    const [first, second] = [await this.input(older), await this.input(deployed)];
    const { run, wake } = await delayed((through) => through.startDeploy(first.source, { params: first.params }));
    await client.deploy(second.source, { params: second.params });
    await wake();
    const { result } = await approving(
      this.release,
      run.result().catch((error) => error),
    );
    return [result.name, (await client.history(this.release)).at(-1).params.version];
  }

  private async input(version) {
    await this.serveFiles();
    const { files, params } = inputOf(this.shape, version, this.release.namespace);
    const folder = folderWith(files);
    return { folder, params, source: { files: [join(folder, 'plan.json')] } };
  }

  private serveFiles = (namespace = this.release.namespace) =>
    setPodRules(namespace, [{ match: '-sync', files: { '/app.conf': 'captured' } }]);

  /** By label, once the helpers have gone. */
  private live() {
    return eventually(async () => {
      const all = (await Promise.all(KINDS.map((kind) => list(kind, this.release.namespace))))
        .flat()
        .filter((each) => !isBookkeeping(each));
      expect(all.filter(({ metadata }) => metadata.deletionTimestamp)).toEqual([]);
      const lock = await get('Lease', this.release.namespace, 'falsework.app');
      return new Map([...all.map((object) => [labelOf(object), object]), ...(lock ? [['lock', lock]] : [])]);
    });
  }
}

const contentOf = ({ data, spec, metadata: { labels } }) => ({ data, spec, labels });

/** What a deploy did that its diff had not shown, or showed and did not do. */
function untruthsOf(diff, before, after, events) {
  const unknown = diff.steps.filter((step) => step.unknown).map(({ name }) => leafOf(name));
  const shown = new Map(diff.steps.flatMap(({ changes }) => changes.map((change) => [change.object, change])));
  const isUnknown = ({ metadata }) => unknown.includes(metadata.labels?.step);
  const written = events.filter(
    ({ type, object }) =>
      type !== 'MODIFIED' ||
      (before.has(labelOf(object)) && !isDeepStrictEqual(contentOf(object), contentOf(before.get(labelOf(object))))),
  );
  const untruths = written
    .filter(({ object }) => !isUnknown(object) && !shown.has(labelOf(object)))
    .map(({ type, object }) => `${labelOf(object)} was ${type} unseen`);

  for (const [label, { action, diff: text = '' }] of shown) {
    const [old, live] = [before.get(label), after.get(label)];
    if (action === 'delete' && live) untruths.push(`${label} was not deleted`);
    if (!live || isUnknown(live) || live.kind === 'Secret') continue;
    const lines = (sign) =>
      text
        .split('\n')
        .filter((line) => line.startsWith(sign))
        .map((line) => line.slice(1).replace(/^[\s-]*/, ''));
    const unwritten = lines('+').filter(
      (line) => !/\*\*\*|known after deploy|: \{\}$/.test(line) && !toYaml(live).includes(line),
    );
    const removed =
      action === 'update' ? changedFields(contentOf(old), contentOf(live)).filter(({ to }) => to === undefined) : [];
    const unseen = removed.filter(({ path }) => !lines('-').some((line) => line.startsWith(String(path.at(-1)))));
    untruths.push(
      ...unwritten.map((line) => `${label} lacks ${line}`),
      ...unseen.map(({ path }) => `${label} lost ${path.join('.')} unseen`),
    );
  }
  return [...new Set(untruths)];
}

/** Objects without what may depend on the path to them: generated values, restarts, and the Jobs that have run. */
function comparable(objects) {
  const entries = [...objects.values()]
    .filter(({ kind }) => kind !== 'Job')
    .map(({ kind, metadata: { name }, data, spec }) => {
      if (spec)
        return [
          `${kind} ${name}`,
          { ...spec, template: { ...spec.template, metadata: { labels: spec.template.metadata.labels } } },
        ];
      if (name.endsWith('-made-up'))
        return [`${kind} ${name}`, { hasItsHash: atob(data.hash) === hashOf(atob(data.key)) }];
      const original = [...objects.values()].find(({ metadata }) => metadata.name === name.replace(/-copy$/, '-key'));
      return [`${kind} ${name}`, /-(key|copy)$/.test(name) ? { isTheOriginal: data.key === original.data.key } : data];
    });
  return Object.fromEntries(entries);
}

/** The text of every payload in a history. */
function decoded(value) {
  if (ArrayBuffer.isView(value)) return Buffer.from(value).toString();
  return typeof value === 'object' && value !== null ? Object.values(value).map(decoded).join() : '';
}
