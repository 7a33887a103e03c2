import { describe, expect, test } from '@jest/globals';
import { readResource } from '../../../src/plan/compile.js';
import { formatProblem } from '../../../src/protocol/problems.js';
import { compile, configMap, planOf, refusals, secret } from './support.js';

const MB = 1024 * 1024;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const of = (objects, fields, spec) => planOf([{ name: 'a', objects, ...fields }], spec);

describe('the limits count', () => {
  const parameters = { p: { default: 'x'.repeat(MB) } };
  const nodes = (count) => times(count, (index) => ({ metadata: { labels: { zone: `z${index}` } } }));
  const forEach = { nodeLabel: 'zone' };

  test.each([
    ['a parameter that is repeated in one text', [configMap('a', { v: '${params.p}'.repeat(5000) })]],
    ['a parameter that is the whole of many', times(70, (index) => configMap(`a${index}`, { v: '${params.p}' }))],
    ['a parameter in keys', times(70, (index) => configMap(`a${index}`, { '${params.p}': '' }))],
  ])('%s', (_, objects) => {
    expect(refusals(of(objects, {}, { parameters }))).toEqual([
      expect.stringMatching(/^spec.steps\[0\].objects.*limit of 64 MB$/),
    ]);
  });

  test('no more than is there', () => {
    const objects = times(60, (index) => configMap(`a${index}`, { v: '${params.p}', w: '$${params.p}' }));
    expect(refusals(of(objects, {}, { parameters }))).toEqual([]);
  });

  test.each([
    ['bytes', [configMap('a-${each.name}', { v: 'x'.repeat(MB) })], 70, 'limit of 64 MB'],
    ['objects', times(21, (index) => configMap(`a${index}-\${each.name}`)), 1000, 'limit of 20000'],
  ])('the %s of forEach', (_, objects, count, limit) => {
    expect(refusals(of(objects, { forEach }), {}, nodes(count))).toEqual([
      expect.stringMatching(`^spec.steps.0..forEach: .*${limit}`),
    ]);
    expect(refusals(of(objects, { forEach }), {}, nodes(3))).toEqual([]);
  });
});

describe('SOPS ciphertext that nothing decrypted', () => {
  const sealed = 'ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]';
  const withData = (v) => ({ ...secret('a'), data: { v } });

  test.each([
    ['stringData.v', secret('a', { v: sealed })],
    ['data.v', withData(btoa(sealed))],
    ['data.v', withData(sealed)],
    ['data.v', configMap('a', { v: sealed })],
  ])('is refused in %s', (field, object) => {
    expect(refusals(of([object]))).toEqual([expect.stringContaining(`objects[0].${field}: is SOPS ciphertext`)]);
  });

  test('is only warned of within a longer text', () => {
    const { warnings } = compile(of([configMap('a', { file: `password: ${sealed}` })]));
    expect(warnings.map(formatProblem)).toEqual([expect.stringContaining('data.file: holds SOPS ciphertext')]);
  });

  test('is right in a SopsSecret', () => {
    const object = {
      apiVersion: 'isindir.github.com/v1alpha3',
      kind: 'SopsSecret',
      metadata: { name: 'a' },
      spec: { v: sealed },
    };
    expect(compile(of([object])).warnings).toEqual([]);
  });
});

test('a decrypted value is secret, though its parameter is not declared so', () => {
  const plan = of([configMap('a', { v: '${params.p}' })], {}, { parameters: { p: {} } });
  const reading = readResource(plan, [], { p: { decrypted: 'hunter2' } });
  expect(reading).toMatchObject({ secrets: ['hunter2'], secretParameters: ['hunter2'] });
  expect(reading.compile({}).plan.spec.steps[0].objects[0].data).toEqual({ v: 'hunter2' });
});
