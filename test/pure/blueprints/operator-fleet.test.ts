import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { compile, envOf, example, mainOf, refusals, statusOf } from './support.js';

const resource = (edit?) => example('operator-fleet/stackrox.yaml', edit);
const withImages = (images) => compile(resource((spec) => (spec.images = images)));
const deploymentsOf = (plan) => plan.objects.filter(({ kind }) => kind === 'Deployment');
const DIGEST = `sha256:${'ab'.repeat(32)}`;

test('each image gets its own Deployment and selector, after the shared objects', () => {
  const plan = compile(resource());
  const [stable, canary] = deploymentsOf(plan);
  expect(plan.needs).toEqual({ shared: [], [stable.metadata.name]: ['shared'], [canary.metadata.name]: ['shared'] });
  expect(mainOf(canary).image).toBe('quay.io/rhacs-eng/stackrox-operator:4.2.0');
  expect(envOf(mainOf(canary))).toMatchObject({ ENABLE_WEBHOOKS: 'false', CENTRAL_LABEL_SELECTOR: 'track=canary' });
  expect(envOf(mainOf(stable)).CENTRAL_LABEL_SELECTOR).toBe('track=stable');
  expect(stable.spec.selector).not.toEqual(canary.spec.selector);
});

test('a version and the shared objects are the same whichever other versions there are', () => {
  expect(withImages(['op:1', 'op:2', 'op:1']).objects).toEqual(expect.arrayContaining(withImages(['op:2']).objects));
  expect(withImages(['op:1', 'op:2', 'op:1']).names('Deployment')).toHaveLength(2);
});

test('only the named container gets the image', () => {
  const plan = compile(
    resource((spec) => spec.template.spec.template.spec.containers.unshift({ name: 'proxy', image: 'proxy:1' })),
  );
  const images = deploymentsOf(plan)[0].spec.template.spec.containers.map(({ image }) => image);
  expect(images).toEqual(['proxy:1', 'quay.io/rhacs-eng/stackrox-operator:4.1.0']);
});

test('names show the version, and must never change, or an upgrade of Falsework would replace every operator', () => {
  expect(withImages(['registry:5000/op:4.1_RC', `op@${DIGEST}`, 'op']).names('Deployment')).toEqual([
    'rhacs-operator-4-1-rc-90ca727755',
    'rhacs-operator-abababababab-a18e1f8cd8',
    'rhacs-operator-latest-3b00bdfd36',
  ]);
});

test('names fit 63 characters and never collide', () => {
  const tag = fc.tuple(fc.constantFrom('', 'v'.repeat(100)), fc.stringMatching(/^[aA1_][aA1_.-]{0,2}$/));
  const image = fc.tuple(
    fc.constantFrom('', 'quay.io/', 'quay.io:5000/', 'quay.io:5001/', '[::1]:5000/'),
    fc.constantFrom('op', 'a/op', 'a_op', 'a-op'),
    fc.option(
      tag.map((parts) => `:${parts.join('')}`),
      { nil: '' },
    ),
    fc.constantFrom('', `@${DIGEST}`, `@${DIGEST.replace(/b$/, 'c')}`),
  );
  const images = fc.uniqueArray(
    image.map((parts) => parts.join('')),
    { minLength: 20, maxLength: 40 },
  );
  const property = fc.property(images, fc.constantFrom('a', 'f'.repeat(63)), (list, name) => {
    const names = compile({ ...resource((spec) => (spec.images = list)), metadata: { name } }).names('Deployment');
    expect(new Set(names).size).toBe(list.length);
    expect(names.filter((each) => !/^[a-z0-9][-a-z0-9]{0,61}[a-z0-9]$/.test(each))).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 25 });
});

test.each([
  [/^spec.images: must name an image/, (spec) => (spec.images = [])],
  [/^spec.images\[1\]: must be an image/, (spec) => (spec.images[1] = 'op:1 ')],
  [/^spec.images\[2\]: repeats spec.images\[0\] with another env/, (spec) => spec.images.push(spec.images[0].image)],
  [/^spec.container: must be one of the template's containers: manager/, (spec) => (spec.container = 'x')],
])('refused: %s', (message, edit) => {
  expect(refusals(resource(edit))).toEqual([expect.stringMatching(message)]);
});

test("a shared Secret's values count as secret", () => {
  const pull = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'pull' }, stringData: { token: 'the-token' } };
  expect(compile(resource((spec) => spec.shared.push(pull))).secrets).toEqual(['the-token']);
});

test('the status gives each running version with its ready count', () => {
  const workloads = deploymentsOf(withImages(['op:1'])).map((each) => ({ ...each, status: { readyReplicas: 1 } }));
  expect(statusOf(resource(), { workloads }).versions).toEqual([
    { image: 'op:1', deployment: workloads[0].metadata.name, readyReplicas: 1 },
  ]);
});
