import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { safeName } from '../../../src/plan/names.js';
import { resolveParameters } from '../../../src/plan/parameters.js';
import { formatProblem } from '../../../src/protocol/problems.js';
import { compile, configMap, planOf, refusals, secret } from './support.js';

const parameters = {
  tag: {},
  replicas: { type: 'integer', default: 2 },
  ratio: { type: 'number', default: 0.5 },
  debug: { type: 'boolean', default: false },
  tier: { enum: ['staging', 'production'], default: 'staging' },
};
const planWith = (spec) => planOf([{ name: 'web', objects: [{ ...configMap('web'), spec }] }], { parameters });
const filled = (spec, params) => compile(planWith(spec), { tag: 'v1', ...params }).plan.spec.steps[0].objects[0].spec;

test('a placeholder that stands alone keeps its type, and any other becomes text', () => {
  const spec = ['${params.replicas}', '${params.debug}', '${params.ratio}', 'web:${params.tag}-${params.replicas}'];
  expect(filled(spec)).toEqual([2, false, 0.5, 'web:v1-2']);
  expect(filled(spec, { replicas: '0', debug: 'true', ratio: '1.5' })).toEqual([0, true, 1.5, 'web:v1-0']);
});

test("keys and a step's own fields are filled in too", () => {
  expect(filled({ 'tier/${params.tier}': 1 })).toEqual({ 'tier/staging': 1 });
  const steps = [{ name: 'web', namespace: 'shop-${params.tier}', wait: '${params.debug}', approval: true }];
  const [web] = compile(planOf(steps, { parameters }), { tag: '' }).plan.spec.steps;
  expect(web).toMatchObject({ namespace: 'shop-staging', wait: false });
});

test('a value stays the text that it is', () => {
  const tricky = fc.constantFrom('yes', 'no', 'on', '0644', '1.10', '', '$&', '${params.replicas}', 'a\nb: "c"');
  const property = fc.property(fc.oneof(tricky, fc.string()), (tag) => {
    expect(filled(['${params.tag}', '<${params.tag}>'], { tag })).toEqual([tag, `<${tag}>`]);
  });
  fc.assert(property, { seed: 1 });
});

test('only declared names are touched', () => {
  const script = 'echo ${HOME} $tag ${tag} $$\necho ${params.BRANCH}';
  expect(filled([script, '$${params.tag}', '$${params.other}'])).toEqual([script, '${params.tag}', '${params.other}']);
  expect(compile(planWith(script), { tag: 'v1' }).warnings.map(formatProblem)).toEqual([
    'spec.steps[0].objects[0].spec: "BRANCH" is not a declared parameter, so it stays as it is',
  ]);
});

test.each(['${params.password}', 'db://app:${params.db.password}@db', 'set -e\necho ${params.tags}'])(
  'the placeholder in %j, which nothing would fill in, is refused',
  (text) =>
    expect(refusals(planWith(text), { tag: 'v1' })).toEqual([
      expect.stringMatching(/\]\.spec: "\w+" is not a declared/),
    ]),
);

test.each(['False', 'FALSE', 'false'])('--set takes %s for false, as Helm does', (text) => {
  const values = resolveParameters({ a: { type: 'boolean' }, b: { type: 'object' } }, { a: text, 'b.on': text });
  expect(Object.fromEntries(values)).toEqual({ a: false, b: { on: false } });
});

test.each([
  [{}, '.tag: has no default, and was not set (--set tag=VALUE)'],
  [{ tag: 'v1', replica: 1 }, ': "replica" was set but is not declared; did you mean "replicas"?'],
  [{ tag: 1.1 }, '.tag: must be of type string; put it in quotes'],
  [{ tag: 'v1', replicas: '1.5' }, '.replicas: must be of type integer'],
  [{ tag: 'v1', replicas: '' }, '.replicas: must be of type integer'],
  [{ tag: 'v1', debug: 'yes' }, '.debug: must be of type boolean'],
  [{ tag: 'v1', tier: 'test' }, '.tier: must be one of staging, production'],
])('%j is refused', (params, message) => expect(refusals(planWith({}), params)).toEqual([`spec.parameters${message}`]));

describe('a secret parameter', () => {
  const using = (object) => planOf([{ name: 'db', objects: [object] }], { parameters: { password: { secret: true } } });
  const reference = { secretKeyRef: { name: 'vault', key: 'db' } };

  test("is among the values to mask, with every Secret's", () => {
    const object = { ...secret('db', { url: 'db://${params.password}' }), data: { key: btoa('encoded') } };
    expect(compile(using(object), { password: 'hunter2' }).secrets.sort()).toEqual([
      'db://hunter2',
      'encoded',
      'hunter2',
    ]);
  });

  test('may be a reference, but only as a whole value of a Secret', () => {
    const params = { password: reference };
    const { plan } = compile(using(secret('db', { key: '${params.password}' })), params);
    expect(plan.spec.steps[0].objects[0].stringData).toEqual({ key: reference });
    expect(refusals(using(secret('db', { key: 'db://${params.password}' })), params)[0]).toMatch('the whole value');
    expect(refusals(using(configMap('db', { key: '${params.password}' })), params)[0]).toMatch('only into a Secret');
  });
});

describe('forEach', () => {
  const node = (zone) => ({ metadata: { labels: zone ? { zone } : {} } });
  const perZone = (name) =>
    planOf([{ name: 'db', forEach: { nodeLabel: 'zone' }, objects: [configMap(name, { zone: '${each.value}' })] }]);

  test("repeats a step's objects for each value of the label, in order", () => {
    const { plan } = compile(perZone('db-${each.name}'), {}, ['west', 'East_1', 'west', undefined].map(node));
    expect(plan.spec.steps[0].objects.map(({ metadata, data }) => [metadata.name, data.zone])).toEqual([
      [expect.stringMatching(/^db-east-1-[\da-f]{8}$/), 'East_1'],
      ['db-west', 'west'],
    ]);
  });

  test('refuses objects whose names do not differ', () => {
    expect(refusals(perZone('db'), {}, ['a', 'b'].map(node))).toEqual([expect.stringContaining('appears twice')]);
  });

  test('warns of a label that no node has, and refuses one that looks misspelt', () => {
    const among = (labels) => compile(perZone('db-${each.name}'), {}, [{ metadata: { labels } }]);
    expect(among({ rack: 'a' }).warnings.map(formatProblem)).toEqual([
      'spec.steps[0].forEach.nodeLabel: no node has the label "zone", so the step has no objects',
    ]);
    expect(() => among({ zones: 'a' })).toThrow('no node has the label "zone"; did you mean "zones"?');
  });

  test('makes a valid name of any text, and different names of different texts', () => {
    const property = fc.property(fc.string({ maxLength: 80 }), (text) => {
      expect(safeName(text, 30)).toMatch(/^[a-z\d]([-a-z\d]{0,28}[a-z\d])?$/);
      expect(safeName(`${text}_`, 30)).not.toBe(safeName(`${text}.`, 30));
    });
    fc.assert(property, { seed: 1 });
  });
});

test.each(['db:${param.tag}', 'db:${ params.tag }', '${Parameters.tag}'])('%j is refused as a misspelling', (text) =>
  expect(refusals(planWith(text), { tag: 'v1' })).toEqual([expect.stringContaining('did you mean ${params.tag}?')]),
);
