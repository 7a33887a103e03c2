import { describe, expect, test } from '@jest/globals';
import { compile, envOf, example, examples, mainOf, podOf, refusals, statusOf } from './support.js';

const pools = examples('node-pools/pools.yaml');
const resource = (edit?) => example('node-pools/daemon.yaml', edit);
const daemon = (edit?, cluster = pools) => compile(resource(edit), cluster);
const templateOf = (spec) => spec.workloadTemplate.deploymentTemplate;
const asStatefulSet = (spec) => (spec.workloadTemplate = { statefulSetTemplate: templateOf(spec) });
const overrider = (fields?) => ({ ...examples('node-pools/overrider.yaml')[0], ...fields });

test("each matching pool gets a Deployment, with the pool's selector and tolerations, and a Service", () => {
  const plan = daemon();
  const own = { app: 'cache', 'apps.openyurt.io/pool-name': 'harbour' };
  const harbour = plan.get('Deployment', 'cache-harbour');
  expect(plan.names('Deployment')).toEqual(['cache-airfield', 'cache-harbour', 'cache-quarry']);
  expect(harbour.metadata.annotations).toEqual({ 'apps.openyurt.io/ref-nodepool': 'harbour' });
  expect(harbour.spec.selector).toEqual({ matchLabels: own });
  expect(podOf(harbour)).toMatchObject({
    nodeSelector: { 'apps.openyurt.io/nodepool': 'harbour' },
    tolerations: [{ key: 'example.com/site', effect: 'NoSchedule', operator: 'Exists' }],
  });
  expect(podOf(plan.get('Deployment', 'cache-quarry')).tolerations).toBeUndefined();
  expect(plan.get('Service', 'cache-harbour').spec).toEqual({ ports: [{ port: 11211 }], selector: own });
  expect(daemon((spec) => delete spec.serviceTemplate).names('Service')).toEqual([]);
  expect(plan.step('pools').rollout).toEqual({ batchSize: 2 });
});

test('a StatefulSet template works too', () => {
  expect(daemon(asStatefulSet).get('StatefulSet', 'cache-quarry').spec.serviceName).toBe('cache-quarry');
});

test.each([
  [{}, 4],
  [{ matchExpressions: [{ key: 'openyurt.io/node-pool-type', operator: 'NotIn', values: ['edge'] }] }, 1],
  [{ matchExpressions: [{ key: 'openyurt.io/node-pool-type', operator: 'In', values: ['edge', 'x'] }] }, 3],
  [{ matchExpressions: [{ key: 'constructor', operator: 'Exists' }] }, 0],
  [{ matchExpressions: [{ key: 'x', operator: 'DoesNotExist' }] }, 4],
])('the selector %j chooses %i pools', (selector, count) => {
  expect(daemon((spec) => (spec.nodepoolSelector = selector)).names('Deployment')).toHaveLength(count);
});

test('a pool counts once, in whichever versions it is served', () => {
  const served = ['v1alpha1', 'v1beta2'].map((version) => ({ ...pools[0], apiVersion: `apps.openyurt.io/${version}` }));
  expect(daemon(undefined, served).names('Deployment')).toEqual(['cache-harbour']);
});

test('names are distinct, fit their kind, and do not depend on other pools', () => {
  const named = [1, 2].map((n) => ({
    ...pools[0],
    metadata: { ...pools[0].metadata, name: `${'x'.repeat(60)}.${n}` },
  }));
  const names = daemon(asStatefulSet, named).names('StatefulSet');
  expect(names).toEqual([expect.stringMatching(/^[\w-]{1,52}$/), expect.stringMatching(/^[\w-]{1,52}$/)]);
  expect(daemon(asStatefulSet, named.slice(1)).names('StatefulSet')).toEqual([names[1]]);
});

test('a change of replicas leaves the pods as they are', () => {
  const pod = (edit?) => daemon(edit).get('Deployment', 'cache-quarry').spec.template;
  expect(pod((spec) => (templateOf(spec).spec.replicas = 4))).toEqual(pod());
});

test("the template's own choice of nodes gives way, with warnings", () => {
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [] } };
  const plan = daemon((spec) =>
    Object.assign(podOf(templateOf(spec)), { nodeSelector: { a: 'b' }, affinity: { nodeAffinity } }),
  );
  const { nodeSelector, affinity } = podOf(plan.get('Deployment', 'cache-quarry'));
  expect([nodeSelector, affinity]).toEqual([{ 'apps.openyurt.io/nodepool': 'quarry' }, { nodeAffinity: {} }]);
  expect(plan.warnings).toHaveLength(2);
});

test('a cluster that serves no NodePools is not one with none', () => {
  expect(refusals(resource(), [])).toEqual([expect.stringMatching(/serves no NodePools.*forEach/)]);
  expect(daemon(undefined, examples('node-pools/crds.yaml'))).toMatchObject({
    steps: [],
    warnings: ['spec.nodepoolSelector: matches no NodePool'],
  });
});

test.each([
  [/^spec.selector: must not be empty/, (spec) => (spec.selector = {})],
  [/template.metadata.labels: do not match spec.selector/, (spec) => (spec.selector.matchLabels.app = 'x')],
  [/^spec.nodepoolSelector: is required/, (spec) => delete spec.nodepoolSelector],
  [
    /^spec.workloadTemplate: needs exactly one/,
    (spec) => (spec.workloadTemplate.statefulSetTemplate = templateOf(spec)),
  ],
  [/In and NotIn take values/, (spec) => (spec.nodepoolSelector.matchExpressions = [{ key: 'a', operator: 'In' }])],
])('refused: %s', (message, edit) => {
  expect(refusals(resource(edit), pools)).toEqual([expect.stringMatching(message)]);
});

describe('an overrider', () => {
  test('sets both replicas and image, fills in the pool, and lets an exclusion beat "*"', () => {
    const { objects } = daemon(undefined, [...pools, overrider()]);
    const deployments = objects.filter(({ kind }) => kind === 'Deployment');
    expect(deployments.map((each) => [each.spec.replicas, mainOf(each).image, envOf(mainOf(each)).SITE])).toEqual([
      [1, 'memcached:1.6.21', 'airfield'],
      [3, 'memcached:1.6.21-alpine', 'harbour'],
      [1, 'memcached:1.6.21', undefined],
    ]);
  });

  test('of another daemon is ignored, and a second one is refused', () => {
    const other = overrider({ subject: { kind: 'YurtAppDaemon', name: 'other' } });
    expect(daemon(undefined, [...pools, other]).objects).toEqual(daemon().objects);
    expect(refusals(resource(), [...pools, overrider(), overrider({ metadata: { name: 'second' } })])).toEqual([
      expect.stringContaining('two YurtAppOverriders, "cache" and "second"'),
    ]);
  });

  test.each([
    [
      /items\[0\].image: the template has no container "x"/,
      { items: [{ image: { containerName: 'x', imageClaim: 'y' } }] },
    ],
    [
      /patches\[0\]: .* has no \/spec\/nothing to remove/,
      { patches: [{ operation: 'remove', path: '/spec/nothing' }] },
    ],
    [
      /patches\[0\]: would change/,
      { patches: [{ operation: 'add', path: '/metadata/namespace', value: 'kube-system' }] },
    ],
    [/patches\[0\]: would change/, { patches: [{ operation: 'remove', path: '/spec/template' }] }],
    [/"cache": entries\[0\].pools: /, { pools: 'harbour quarry' }],
  ])('is refused once: %s', (message, entry) => {
    const faulty = overrider({ entries: [{ pools: ['*'], ...entry }] });
    expect(refusals(resource(), [...pools, faulty])).toEqual([expect.stringMatching(message)]);
  });
});

test('the status lists the pools in order, with their ready counts', () => {
  const workloads = daemon().objects.filter(({ kind }) => kind === 'Deployment');
  workloads[0].status = { readyReplicas: 1 };
  expect(statusOf(resource(), { workloads: workloads.toReversed() })).toMatchObject({
    templateType: 'Deployment',
    nodepools: ['airfield', 'harbour', 'quarry'],
    workloadSummary: [
      { workloadName: 'cache-airfield', replicas: 1, readyReplicas: 1, availableCondition: 'True' },
      { availableCondition: 'False' },
      { availableCondition: 'False' },
    ],
  });
});
