import { expect, test } from '@jest/globals';
import { withoutPaths, withOverrides } from '../../../src/plan/overrides.js';
import { isDecrypted, resolveParameters } from '../../../src/plan/parameters.js';
import { groupDiffs } from '../../../src/rollouts/client/diff.js';
import { overriddenIn, parseRollout } from '../../../src/rollouts/request.js';
import { optionsOf } from '../../../src/rollouts/rules/state.js';

const [a, b] = [
  { name: 'a', namespace: 'a' },
  { name: 'b', namespace: 'b', labels: { tier: 'prod' } },
];
const [first, prod] = [
  { name: 'first', targets: ['a'] },
  { name: 'prod', selector: { tier: 'prod' } },
];
const rollout = (spec) => ({
  apiVersion: 'falsework.dev/v1',
  kind: 'Rollout',
  metadata: { name: 'shop' },
  spec: { source: { kind: 'Plan' }, targets: [a, b], waves: [first, prod], ...spec },
});

test.each([
  [{ waves: [first] }, 'spec.targets[1]: no wave selects "b"'],
  [{ waves: [first, { name: 'all', selector: {} }] }, '"a" is in more than one wave: first, all'],
  [{ waves: [{ ...first, targets: ['a', 'bb'] }, prod] }, 'spec.waves[0].targets[1]: no target is named "bb"'],
  [{ waves: [first, prod, { name: 'none', selector: { tier: 'qa' } }] }, 'no target has these labels'],
  [{ waves: [{ ...first, selector: {} }, prod] }, 'either targets or selector'],
  [{ waves: [first, { ...prod, name: 'first' }] }, 'another wave is named "first"'],
  [{ waves: [{ ...first, bakeTime: '1m' }, prod] }, 'spec.waves[0].bakeTime: unknown field'],
  [{ targets: [a, b, { ...b, namespace: 'c' }] }, 'another target is named "b"'],
  [
    { targets: [a, { ...b, namespace: 'a', context: 'eu' }] },
    'a namespace of its own, or each cluster a queue of its own',
  ],
  [{ targets: [a, { ...b, options: { timeot: '1m' } }] }, 'spec.targets[1].options.timeot: unknown field'],
  [{ targets: [a, { ...b, options: { dryRun: true } }] }, 'is for a whole Rollout'],
  [{ source: 'plan.yaml' }, 'a worker reads no files'],
  [{ source: undefined }, 'spec.source: is required'],
])('%j is refused', (spec, message) => expect(() => parseRollout(rollout(spec), undefined, 'own')).toThrow(message));

test("a target's own parameters, options and queue win over the command's", () => {
  const resource = rollout({
    targets: [a, { ...b, taskQueue: 'eu', params: { size: 2 }, options: { timeout: '1m' } }],
  });
  const request = parseRollout(
    { resource, options: { params: { size: 1, tag: 'v2' }, timeout: '5m' } },
    undefined,
    'own',
  );
  expect(request.targets.map((target) => ({ ...target, options: optionsOf(request, target) }))).toMatchObject([
    { wave: 'first', taskQueue: 'own', options: { params: { size: 1, tag: 'v2' }, timeout: '5m' } },
    { wave: 'prod', taskQueue: 'eu', options: { params: { size: 2, tag: 'v2' }, timeout: '1m' } },
  ]);
});

test.each([
  [{ tag: 'v2' }, { tag: 'a' }, { tag: 'b' }, ['tag']],
  [{ tag: 'v2' }, { tag: 'a' }, {}, []],
  [{ tag: { decrypted: 'v2' } }, { tag: { decrypted: 'a' } }, { tag: null }, ['tag']],
  [{ 'db.host': 'x' }, { db: { host: 'a' } }, { 'db.host': 'b' }, ['db.host']],
  [{ 'db.host': 'x' }, { db: { port: 1 } }, { db: { host: 'b' } }, []],
  [{ db: { host: 'x', port: 1 } }, { db: { host: 'a' } }, { db: { port: 2 } }, []],
  [{ db: '{"host": "x", "port": 1}' }, { db: { port: 2 } }, { db: { port: 3 } }, ['db.port']],
  [{ db: '{"host": "x"}' }, { db: { port: 2 } }, { db: { port: 3 } }, []],
  [{ 'hosts[0]': 'x' }, { hosts: ['a'] }, { 'hosts[0]': 'b' }, ['hosts[0]']],
  [{ 'hosts[0]': 'x' }, { 'hosts[1]': 'a' }, { 'hosts[1]': 'b' }, []],
])('of %j, targets with %j and %j leave no effect to %j', (given, ofA, ofB, lost) => {
  const resource = rollout({
    targets: [
      { ...a, params: ofA },
      { ...b, options: { params: ofB } },
    ],
  });
  expect(overriddenIn(resource, given).map(({ message }) => /"(.*)"/.exec(message)[1])).toEqual(lost);
});

test.each([
  [{ tag: 'v2', size: 1 }, [['tag']], { size: 1 }],
  [{ 'db.host': 'x', 'db.port': 1 }, [['db', 'host']], { 'db.port': 1 }],
  [{ db: '{"host": "x", "port": 1}' }, [['db', 'host']], { db: { port: 1 } }],
  [{ db: { decrypted: { host: 'x', key: 'k' } } }, [['db', 'host']], { db: { decrypted: { key: 'k' } } }],
  [{ db: { 'a.b': 1, c: 2 } }, [['db', 'a.b']], { db: { c: 2 } }],
])('%j without %j is %j', (layer, paths, rest) => expect(withoutPaths(layer, paths)).toEqual(rest));

test('a list cannot go below an item that a target has set', () => {
  expect(() => withoutPaths({ hosts: ['x'] }, [['hosts', 0]])).toThrow('"hosts" would replace "hosts[0]"');
});

test('only a new run is refused for a parameter that every target overrides', () => {
  const targets = [a, b].map((target) => ({ ...target, params: { tag: 'own' } }));
  const input = { resource: rollout({ targets }), options: { params: { tag: 'v2' } } };
  expect(() => parseRollout(input, undefined, 'own', { isNew: true })).toThrow('every target overrides "tag"');
  expect(parseRollout(input, undefined, 'own').targets[0].options.params).toEqual({ tag: 'own' });
});

test('changes are grouped across namespaces, but not across values that are named after them', () => {
  const target = (name, value) => {
    const changes = [{ object: `ConfigMap ${name}/web`, diff: `+  namespace: ${name}\n+  env: ${value}\n` }];
    return { name, namespace: name, diff: { changed: true, steps: [{ changes }], problems: [], warnings: [] } };
  };
  const lost = { name: 'lost', namespace: 'lost', outage: 'down' };
  expect(groupDiffs([target('a', 'x'), target('b', 'x'), target('c', 'c'), target('d', 'd'), lost])).toMatchObject({
    groups: [{ targets: ['a', 'b'] }, { targets: ['c'] }, { targets: ['d'] }],
    unreachable: [{ target: 'lost', reason: 'down' }],
  });
});

const declared = { image: { type: 'object', default: { registry: 'hub', tag: 'old' } } };
test.each([
  [{ image: { tag: 'v2' } }, { registry: 'mirror', tag: 'v2' }],
  [
    { 'image.tag': 'v2', 'image.registry': 'hub' },
    { registry: 'mirror', tag: 'v2' },
  ],
  [
    { image: { tag: 'v1' }, 'image.tag': 'v2' },
    { registry: 'mirror', tag: 'v2' },
  ],
  [{ image: '{"tag": "v2"}' }, { registry: 'mirror', tag: 'v2' }],
  [{ image: { decrypted: { tag: 'v2' } } }, { registry: 'mirror', tag: 'v2' }],
  [{}, { registry: 'mirror', tag: 'old' }],
])("a target's map merges over %j", (shared, image) => {
  const params = withOverrides(shared, { image: { registry: 'mirror' } });
  expect(resolveParameters(declared, params).get('image')).toEqual(image);
  expect(isDecrypted(params.image)).toBe(isDecrypted(shared.image));
});
