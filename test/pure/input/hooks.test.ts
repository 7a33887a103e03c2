import { expect, test } from '@jest/globals';
import { withFixedNames } from '../../../src/helm/annotations.js';
import { phasesFor } from '../../../src/helm/phases.js';
import { flattened } from '../../../src/plan/graph.js';
import { isForLater, sequencesFor } from '../../../src/plan/phases.js';
import { folderOf, load } from './support.js';

const object = (kind, name, annotations = {}) => ({
  apiVersion: kind === 'Job' ? 'batch/v1' : 'v1',
  kind,
  metadata: { ...(name.endsWith('-') ? { generateName: name } : { name }), annotations },
});
const hook = (kind, name, events, weight = 0, policy = '') =>
  object(kind, name, {
    'helm.sh/hook': events,
    'helm.sh/hook-weight': String(weight),
    'helm.sh/hook-delete-policy': policy,
  });

function arrange(objects, action = 'install') {
  const contents = { dialect: 'chart', action, namespace: 'shop', objects: withFixedNames(objects) };
  const phases = phasesFor({ name: 'app' }, contents).phases.filter((phase) => !isForLater(phase));
  const placed = phases.flatMap(({ objects }) => objects.map(({ metadata }) => metadata));
  return {
    order: phases.map(({ objects }) => objects.map(({ metadata }) => metadata.name).join('+')),
    fields: phases.filter(({ name }) => name).map(({ name, order, objects, ...fields }) => fields),
    kept: placed.filter(({ annotations }) => annotations['falsework.dev/keep']).map(({ name }) => name),
  };
}

const web = object('Service', 'web');

test("hooks run around the chart's objects by weight, then name, and Jobs one at a time", () => {
  const objects = [
    hook('Job', 'notify', 'post-install'),
    hook('Job', 'seed', 'pre-install', 10),
    hook('Job', 'b', 'pre-install', 2),
    hook('Job', 'a', 'pre-install', 2),
    hook('Secret', 'key', 'pre-install', -5),
    hook('ServiceAccount', 'account', 'pre-install', -5),
    web,
  ];
  expect(arrange(objects).order).toEqual(['account+key', 'a', 'b', 'seed', 'web', 'notify']);
});

test('an install and an upgrade each run their own hooks', () => {
  const objects = [hook('Job', 'a', 'pre-install'), hook('Job', 'b', 'pre-upgrade, post-install'), web];
  expect(arrange(objects, 'install').order).toEqual(['a', 'web', 'b']);
  expect(arrange(objects, 'upgrade').order).toEqual(['b', 'web']);
});

test('a hook that Helm would delete after its success is temporary', () => {
  const objects = [
    hook('Job', 'a', 'pre-install', 0, 'before-hook-creation,hook-succeeded'),
    hook('Job', 'b', 'pre-install'),
  ];
  expect(arrange(objects).fields.map(({ temporary }) => temporary)).toEqual([true, undefined]);
});

test('what Helm would never delete is kept', () => {
  const claim = object('PersistentVolumeClaim', 'data', { 'helm.sh/resource-policy': 'keep' });
  expect(arrange([hook('Secret', 'key', 'pre-install'), claim, web]).kept).toEqual(['key', 'data']);
});

test('a Job that is a hook twice runs twice, and its account is made once', () => {
  const both = 'pre-install,post-install';
  expect(arrange([hook('ServiceAccount', 'account', both), hook('Job', 'patch', both), web]).order).toEqual([
    'account',
    'patch',
    'web',
    'patch-post',
  ]);
});

test('an object that is also a hook is applied once, early, and lasts', () => {
  const { order, fields } = arrange([
    hook('Secret', 'key', 'pre-install', 0, 'hook-succeeded'),
    object('Secret', 'key'),
    web,
  ]);
  expect([order, fields]).toEqual([['key', 'web'], [{}]]);
});

test('hooks that share a generateName get short names that differ, and the same ones every time', () => {
  const objects = [hook('Job', 'migrate-', 'pre-install'), hook('Job', 'migrate-', 'pre-install'), web];
  const { order } = arrange(objects);
  expect(order).toEqual([...Array(2).fill(expect.stringMatching(/^migrate-\w{5}$/)), 'web']);
  expect(order[0]).not.toBe(order[1]);
  expect(arrange(objects).order).toEqual(order);
});

test('a resumed install does not ask for its hooks to run again', () => {
  const objects = [hook('Job', 'seed', 'pre-install'), web];
  expect(arrange(objects, 'install').fields).toEqual([{ hook: 'pre-install', run: 'always' }]);
  expect(arrange(objects, 'resume').fields).toEqual([{ hook: 'pre-install' }]);
});

const argo = (kind, name, annotations) =>
  object(
    kind,
    name,
    Object.fromEntries(Object.entries(annotations).map(([key, value]) => [`argocd.argoproj.io/${key}`, value])),
  );

/** What each verb makes of piped manifests, as `objects < the objects that they wait for`. */
async function piped(objects) {
  const folder = folderOf({ 'all.json': { apiVersion: 'v1', kind: 'List', items: objects } });
  const { plan, problems, warnings } = await load(folder, ['all.json'], { name: 'shop' });
  expect(problems).toEqual([]);
  const orderOf = (verb) => {
    const steps = flattened(sequencesFor(verb, plan.spec.steps));
    const namesIn = (name) =>
      steps
        .find((step) => step.name === name)
        .objects.map(({ metadata }) => metadata.name)
        .join('+');
    return steps.map(({ name, needs }) => [name, ...needs].map(namesIn).join(' < '));
  };
  return { deploy: orderOf('deploy'), rollback: orderOf('rollback'), destroy: orderOf('destroy'), warnings };
}

test("each verb runs its own hooks and no other's, even when one object is a hook of all", async () => {
  const { deploy, rollback, destroy } = await piped([
    hook('Job', 'all', 'pre-install,pre-rollback,pre-delete'),
    hook('Job', 'wipe', 'post-delete'),
    hook('Job', 'announce', 'post-rollback'),
    hook('Pod', 'check', 'test-success'),
    web,
  ]);
  expect(deploy).toEqual(['all', 'web < all']);
  expect(rollback).toEqual(['all', 'web < all', 'announce < web']);
  expect(destroy).toEqual(['all', 'wipe < all']);
});

test("Argo CD's waves go in order between its hooks, and a Sync hook runs beside its wave", async () => {
  const { deploy, destroy, warnings } = await piped([
    argo('Service', 'late', { 'sync-wave': '10' }),
    argo('Service', 'early', { 'sync-wave': '-1' }),
    argo('Job', 'migrate', { hook: 'Sync' }),
    argo('Job', 'backup', { hook: 'PreSync' }),
    argo('ServiceAccount', 'runner', { hook: 'PreSync' }),
    argo('Job', 'smoke', { hook: 'PostSync' }),
    argo('Job', 'wipe', { hook: 'PostDelete' }),
    argo('Job', 'page', { hook: 'SyncFail' }),
    argo('Job', 'never', { hook: 'Skip' }),
    web,
  ]);
  expect(deploy).toEqual([
    'runner',
    'backup < runner',
    'early < backup',
    'web < early',
    'migrate < early',
    'late < web < migrate',
    'smoke < late',
  ]);
  expect(destroy).toEqual(['wipe']);
  expect(warnings).toEqual([expect.stringMatching(/^all.json.*runs no "syncfail" hooks/)]);
});

test("Argo CD's hooks of one wave start together", async () => {
  const hooks = ['a', 'b'].map((name) => argo('Job', name, { hook: 'PreSync' }));
  expect((await piped([...hooks, web])).deploy).toEqual(['a', 'b', 'web < a < b']);
});

test('a chart leaves Argo CD its annotations, but for delete hooks', () => {
  const objects = [argo('Job', 'backup', { hook: 'PreSync' }), argo('Job', 'wipe', { hook: 'PreDelete' }), web];
  expect(arrange(objects).order).toEqual(['backup+web']);
});

test('piped hooks of Helm go by their sync waves, and crd-install is no hook, as under Argo CD', async () => {
  const inWave = (name, wave) =>
    object('Job', name, { 'helm.sh/hook': 'pre-install', 'argocd.argoproj.io/sync-wave': wave });
  const { deploy } = await piped([
    inWave('alter', '-1'),
    inWave('backup', '-2'),
    hook('Service', 'old', 'crd-install'),
  ]);
  expect(deploy).toEqual(['backup', 'alter < backup', 'old < alter']);
});

test('a misspelt hook in a manifest is refused, since it would never run', async () => {
  const { problems } = await load(folderOf({ 'a.json': hook('Job', 'migrate', 'pre-instal') }), ['a.json'], {
    name: 'shop',
  });
  expect(problems).toEqual([
    expect.stringMatching(/migrate: there are no "pre-instal" hooks; did you mean "pre-install"/),
  ]);
});
