import { expect, test } from '@jest/globals';
import { stage } from '../../../src/input/helm/hook-steps.js';
import { separateHooks } from '../../../src/input/helm/hooks.js';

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
  const warnings = [];
  const sourced = objects.map((value) => ({ value, locate: (problem) => problem }));
  const { hooks, others } = separateHooks(sourced, warnings);
  const { before, own, after } = stage(hooks, others, action, 'shop');
  const groups = [...before.map(({ objects }) => objects), own, ...after.map(({ objects }) => objects)];
  const placed = groups.flat().map(({ value }) => value.metadata);
  return {
    order: groups.map((group) => group.map(({ value }) => value.metadata.name).join('+')),
    fields: [...before, ...after].map(({ fields }) => fields),
    kept: placed.filter(({ annotations }) => annotations['falsework.dev/keep']).map(({ name }) => name),
    warnings: warnings.map(({ message }) => message),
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

test('tests are left out in silence, and other hooks with a warning', () => {
  const { order, warnings } = arrange([hook('Pod', 'check', 'test'), hook('Job', 'backup', 'pre-delete'), web]);
  expect(order).toEqual(['web']);
  expect(warnings).toEqual(['the pre-delete hook will not run; only install and upgrade hooks do']);
});
