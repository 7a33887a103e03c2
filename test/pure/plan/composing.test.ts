import { expect, test } from '@jest/globals';
import { builtInBlueprints } from '../../../src/blueprints/index.js';
import { readResource } from '../../../src/plan/compile.js';
import { resolveParameters, substitute } from '../../../src/plan/parameters.js';
import { fillOutputs, outputIdsOf } from '../../../src/plan/step-outputs.js';
import { configMap, plan, secret, step } from '../../support/objects.js';

const compile = (steps, spec = {}, params = {}) =>
  readResource(plan('home', steps, spec), builtInBlueprints, params).compile({});
const stepsOf = (...args) => compile(...args).plan.spec.steps;
const needsOf = (...args) => Object.fromEntries(stepsOf(...args).map(({ name, needs }) => [name, needs]));
const using = (name, value, more = {}) => step(name, [configMap(name, { value })], more);
const output = { from: { apiVersion: 'v1', kind: 'ConfigMap', name: 'db' }, value: 'self.data.value' };
const db = (more = {}) => using('db', 'x', { outputs: { address: output }, ...more });
const moduleOf = (steps, spec = {}) => ({ apiVersion: 'falsework.dev/v1', kind: 'Plan', spec: { steps, ...spec } });

test('a reference implies the need', () => {
  expect(needsOf([using('web', 'at ${steps.db.address}'), db()])).toEqual({ web: ['db'], db: [] });
});

test.each([
  [
    'a misspelt output',
    [db(), using('web', '${steps.db.adress}')],
    /steps\[1\].objects\[0\].data.value: .*no output "adress".*address/,
  ],
  ['a circle', [db({ needs: ['web'] }), using('web', '${steps.db.address}')], /need each other/],
  ['an output in a name', [db(), step('web', [configMap('${steps.db.address}')])], /must be known before/],
  [
    'an output of a step that is left out',
    [db({ when: 'false' }), using('web', '${steps.db.address}')],
    /"when" is false/,
  ],
  [
    'an output from a Secret',
    [db({ outputs: { a: { ...output, from: { ...output.from, kind: 'Secret' } } } })],
    /none may come from a Secret/,
  ],
  ['a condition that is not a boolean', [db({ when: '"yes"' })], /steps\[0\].when: must give true or false/],
  ['a condition on a misspelt parameter', [db({ when: 'params.evn == "a"' })], /when: has no value/],
  ['a Plan whose every step is left out', [db({ when: false })], /no steps/],
  ['an item without a name', [db({ forEach: { items: [{ size: 1 }] } })], /items\[0\]/],
  [
    'a field that an item lacks',
    [using('a', '${each.value.size}', { forEach: { items: [{ name: 'x' }] } })],
    /in item x, .*no field "size"/,
  ],
  ['a module with objects', [db({ plan: moduleOf([using('a', '')]) })], /a module has no such field/],
  ['a module that a worker would have to read', [{ name: 'm', plan: 'plan.yaml' }], /a worker reads no files/],
  [
    'a fault inside a module',
    [db(), { name: 'm', plan: moduleOf([using('a', '', { needs: ['b'] })]) }],
    /steps\[1\].plan.spec.steps\[0\].needs\[0\]/,
  ],
  [
    'a parameter that the module lacks',
    [{ name: 'm', plan: moduleOf([db()]), params: { x: 1 } }],
    /plan.spec.parameters: "x" was set/,
  ],
  [
    'modules nine deep',
    Array.from({ length: 9 }).reduce((steps) => [{ name: 'm', plan: moduleOf(steps) }], [db()]),
    /more than 8 deep/,
  ],
])('%s is refused', (_, steps, message) => expect(() => compile(steps)).toThrow(message));

test('text that names no step with outputs stays text, with a warning', () => {
  const { plan, warnings } = compile([using('web', '${steps.build.sha} $${steps.build.sha}')]);
  expect([plan.spec.steps[0].objects[0].data.value, warnings.length]).toEqual([
    '${steps.build.sha} $${steps.build.sha}',
    1,
  ]);
});

test("a user's value is never taken for a reference", () => {
  const steps = stepsOf(
    [db(), using('web', '${params.text}')],
    { parameters: { text: {} } },
    { text: '${steps.db.address} ${steps.no.such}' },
  );
  const { filled } = fillOutputs(steps[1].objects[0].data, outputIdsOf(steps), { 'db.address': 'filled' });
  expect([steps[1].needs, filled.value]).toEqual([[], '${steps.db.address} ${steps.no.such}']);
});

test('an output keeps its type, except where only text will do', () => {
  const [port, ids] = ['${steps.db.port}', new Set(['db.port'])];
  const object = { port, env: [{ value: port }], data: { port, escaped: `$${port}` } };
  expect(fillOutputs(object, ids, { 'db.port': 80 }).filled).toEqual({
    port: 80,
    env: [{ value: '80' }],
    data: { port: '80', escaped: port },
  });
  expect(fillOutputs(object, ids, {}).isKnown).toBe(false);
});

test.each([
  ['dev', { a: [], c: ['a'] }],
  ['prod', { a: [], b: ['a'], c: ['b'] }],
])('in %s, those that need a step which is left out inherit its needs', (env, needs) => {
  const steps = [
    using('a', ''),
    using('b', '', { needs: ['a'], when: 'params.env == "prod"' }),
    using('c', '', { needs: ['b'] }),
  ];
  expect(needsOf(steps, { parameters: { env: {} } }, { env })).toEqual(needs);
});

test('forEach repeats objects for the items of a parameter', () => {
  const each = step('a', [configMap('in-${each.name}', { size: 'is ${each.value.size}' })], {
    forEach: { items: '${params.sites}' },
  });
  const sites = [
    { name: 'EU', size: 1 },
    { name: 'us', size: 2 },
  ];
  const { plan } = compile([each], { parameters: { sites: { type: 'array' } } }, { sites });
  expect(plan.spec.steps[0].objects.map(({ metadata, data }) => [metadata.name.slice(0, 5), data.size])).toEqual([
    ['in-eu', 'is 1'],
    ['in-us', 'is 2'],
  ]);
});

test.each([
  [{ db: { port: 1 } }, { db: { host: 'a', port: 1 }, list: ['x', 'y'] }],
  [
    { db: { host: null }, list: ['z'] },
    { db: {}, list: ['z'] },
  ],
  [
    { 'db.tls.on': 'true', 'db.a\\.b': '007', 'list[1]': '5' },
    { db: { host: 'a', tls: { on: true }, 'a.b': '007' }, list: ['x', 5] },
  ],
  [
    { db: '{"port":2}', list: '{a,b\\,c}' },
    { db: { host: 'a', port: 2 }, list: ['a', 'b,c'] },
  ],
])('lists and maps are set as in Helm: %j', (given, values) => {
  const declared = { db: { type: 'object', default: { host: 'a' } }, list: { type: 'array', default: ['x', 'y'] } };
  expect(substitute({ db: '${params.db}', list: '${params.list}' }, resolveParameters(declared, given))).toEqual(
    values,
  );
  expect(() => resolveParameters(declared, { 'list[5]': 'x' })).toThrow(/no place for "list\[5\]"/);
});

test('a map cannot be a value of a ConfigMap', () => {
  const each = using('a', '${each.value}', { forEach: { items: [{ name: 'eu' }] } });
  expect(() => compile([each])).toThrow(/forEach: with its items filled in, data.value must be a string/);
});

test('a misspelt placeholder of forEach is refused', () => {
  const step = using('a', '${each.valeu} $${each.other}', { forEach: { items: ['eu'] } });
  expect(() => compile([step])).toThrow(/^[^\n]*no "valeu".*"value"\?$/);
});

test('every leaf of a secret map is secret', () => {
  const input = plan('home', [using('a', '${params.db.password}')], {
    parameters: { db: { type: 'object', secret: true } },
  });
  expect(readResource(input, [], { db: { password: 'hunter2' } }).secretParameters).toEqual(['hunter2']);
});

test('a module has its own parameters, outputs, namespace and Secrets, and can be given an outer output', () => {
  const reference = { secretKeyRef: { name: 'keys', key: 'a' } };
  const inner = moduleOf(
    [
      db(),
      step('app', [
        configMap('app', { own: '${steps.db.address}', given: '${params.peer}' }),
        secret('s', { own: reference, given: '${params.key}' }),
      ]),
    ],
    { parameters: { peer: {}, key: { secret: true } }, outputs: { address: output } },
  );
  const use = { name: 'm', plan: inner, namespace: 'there', params: { peer: '${steps.db.address}', key: reference } };
  const all = [db(), use, using('web', '${steps.m.address}')];
  expect(needsOf(all, { parameters: { peer: { default: 'not the inner one' } } })).toEqual({
    db: [],
    'm.db': [],
    'm.app': ['m.db', 'db'],
    m: ['m.db', 'm.app'],
    web: ['m'],
  });
  const { namespace, objects } = stepsOf(all)[2];
  expect([namespace, objects[0].data]).toEqual([
    'there',
    { own: '${steps.m.db.address}', given: '${steps.db.address}' },
  ]);
  expect(Object.values(objects[1].stringData).map(({ secretKeyRef }) => secretKeyRef.namespace)).toEqual([
    'there',
    'home',
  ]);
});

test("a blueprint's resource can be a module", () => {
  const resource = {
    apiVersion: 'doris.selectdb.com/v1',
    kind: 'DorisCluster',
    metadata: { name: 'doris' },
    spec: { feSpec: { image: 'fe:1' }, beSpec: { image: 'be:1' } },
  };
  const alone = readResource(resource, builtInBlueprints).compile({}).plan.spec.steps;
  const steps = stepsOf([{ name: 'olap', plan: resource }]);
  expect(steps.map(({ name }) => name)).toEqual([...alone.map(({ name }) => `olap.${name}`), 'olap']);
});
