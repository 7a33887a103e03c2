import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { MAX_STEPS } from '../../../src/plan/limits.js';
import { idleRulesIn, placesIn } from '../../../src/plan/validate.js';
import { formatProblem } from '../../../src/protocol/problems.js';
import { compile, configMap, planOf, refusals, secret, step } from './support.js';

test('a Plan gets its defaults, and its objects stay as they were written', () => {
  const object = { ...configMap('web'), anything: { from: [null], default: 0 } };
  const { plan, warnings } = compile(planOf([{ name: 'web', objects: [object] }]));
  expect(plan.metadata).toEqual({ name: 'shop', namespace: 'default' });
  expect(plan.spec.steps).toEqual([{ name: 'web', needs: [], objects: [object] }]);
  expect(warnings).toEqual([]);
});

const GATE = { run: 'beforeUpdate', temporary: true };

test.each([
  [[], 'the input must be one resource'],
  [{ ...planOf([]), kind: 'Plam' }, 'kind: must be one of Plan; did you mean "Plan"?'],
  [{ ...planOf([]), apiVersion: 'falsework.dev/v2' }, 'apiVersion: must be falsework.dev/v1, not falsework.dev/v2'],
  [{ ...planOf([]), metadata: { name: 'My Shop' } }, 'metadata.name: must be up to 63 lower-case letters'],
  [{ ...planOf([]), spec: undefined }, 'spec.steps: is required'],
  [{ ...planOf([]), spec: [] }, 'spec: must be a mapping, not a list'],
  [planOf([]), 'spec.steps: the Plan has no steps'],
  [planOf([step('a')], { output: {} }), 'spec.output: unknown field; did you mean "outputs"?'],
  [planOf([step('a'), step('a', { objects: [configMap('b')] })]), 'spec.steps[1].name: another step is named "a"'],
  [planOf([step('db'), step('web', { needs: ['dbs'] })]), 'spec.steps[1].needs[0]: no step is named "dbs"; did you'],
  [planOf([step('a', { needs: ['a'] })]), 'spec.steps[0].needs: these steps need each other: a → a'],
  [
    planOf([step('a', { run: 'beforeUpdate' }), step('b', { needs: ['a'] })]),
    'run: a beforeUpdate step must be temporary',
  ],
  [planOf([step('a', { ...GATE, wait: false }), step('b', { needs: ['a'] })]), 'must be waited for'],
  [planOf([step('a', GATE), step('b')]), 'holds back only the steps that need it, and none does'],
  [planOf([step('a'), step('b', { needs: ['a'], onDestroy: true })]), 'onDestroy steps may need only each other'],
])('refuses %j', (resource, message) => {
  expect(refusals(resource)).toEqual([expect.stringContaining(message)]);
});

const named = (metadata) => ({ objects: [{ ...configMap('a'), metadata }] });

test.each([
  [{ need: [] }, '.need: unknown field; did you mean "needs"?'],
  [{ dependsOn: [] }, '.dependsOn: unknown field; did you mean "needs"?'],
  [{ needs: 'db' }, '.needs: must be a list, not a string'],
  [{ timeout: '10 minutes' }, '.timeout: must be a duration such as 90s, 10m or 1h30m'],
  [{ timeout: 600 }, '.timeout: must be a duration such as 90s, 10m or 1h30m'],
  [
    { run: 'onchange' },
    '.run: must be one of onSpecChange, once, onChange, always, beforeUpdate; did you mean "onChange"?',
  ],
  [{ wait: 'false' }, '.wait: must be true or false, not a string'],
  [{ rollout: { batchSize: 0 } }, '.rollout.batchSize: must be at least 1'],
  [{ objects: [] }, ': the step is empty'],
  [{ files: ['a.yaml'] }, '.files: a worker reads no files and runs no programs'],
  [{ kustomize: 'base' }, '.kustomize: a worker reads no files and runs no programs'],
  [{ chart: { name: 'web' } }, '.chart: a worker reads no files and runs no programs'],
  [{ capture: { from: 'b', paths: ['/a'] } }, '.capture.from: the step has no object named "b"'],
  [named({ generateName: 'hook-' }), '.objects[0].metadata.name: is required; generateName cannot be used'],
  [named({ name: 1234 }), '.objects[0].metadata.name: must be a string, not a number; put it in quotes'],
  [named({ name: 'a', labels: { v: 1.1 } }), '.objects[0].metadata.labels.v: must be a string, not a number; put it'],
])('refuses a step with %j', (fields, message) => {
  expect(refusals(planOf([step('a', fields)]))).toEqual([expect.stringContaining(`spec.steps[0]${message}`)]);
});

test('a step may hold only an approval, or only a wait', () => {
  const waitFor = [{ apiVersion: 'v1', kind: 'Secret', name: 'tls' }];
  const steps = [
    { name: 'a', approval: true },
    { name: 'b', waitFor },
  ];
  expect(refusals(planOf(steps))).toEqual([]);
});

test('every problem is told at once, and every cycle', () => {
  const needing = (name, need) => step(name, { needs: [need] });
  const steps = [needing('a', 'b'), needing('b', 'a'), needing('c', 'd'), needing('d', 'c'), step('e', { wat: true })];
  expect(refusals(planOf(steps))).toEqual([
    'spec.steps[4].wat: unknown field; did you mean "wait"?',
    'spec.steps[0].needs: these steps need each other: a → b → a',
    'spec.steps[2].needs: these steps need each other: c → d → c',
  ]);
});

test('the number of steps is limited', () => {
  const chain = (length) => Array.from({ length }, (_, at) => step(`s${at}`, { needs: at ? [`s${at - 1}`] : [] }));
  expect(refusals(planOf(chain(MAX_STEPS)))).toEqual([]);
  expect(refusals(planOf(chain(MAX_STEPS + 1)))).toEqual([expect.stringContaining(`has more than ${MAX_STEPS} steps`)]);
});

test('an object that appears twice is refused, whatever its version and however its namespace is given', () => {
  const scaler = (version, namespace) => ({
    objects: [{ apiVersion: `autoscaling/${version}`, kind: 'Scaler', metadata: { name: 'web', namespace } }],
  });
  expect(refusals(planOf([step('a', scaler('v1')), step('b', scaler('v2', 'default'))]))).toEqual([
    'spec.steps[1].objects[0]: Scaler default/web appears twice; it is first in step "a"',
  ]);
  expect(refusals(planOf([step('a', scaler('v1')), step('b', { ...scaler('v1'), namespace: 'other' })]))).toEqual([]);
});

test('a readiness rule that matches nothing gets a warning, and is refused if it looks misspelt', () => {
  const idleIn = (kind) => {
    const { plan } = compile(planOf([step('a', { readiness: [{ kind: 'ConfigMap' }, { kind, ready: 'true' }] })]));
    return idleRulesIn(plan, placesIn(plan)).map(formatProblem);
  };
  expect(idleIn('Ingress')).toEqual([
    expect.stringMatching(/^spec.steps\[0\].readiness\[1\].kind: .* judges nothing$/),
  ]);
  expect(() => idleIn('Configmap')).toThrow(/^spec.steps\[0\].readiness\[1\].kind: .* did you mean "ConfigMap"\?$/);
});

test('no output may come from a Secret', () => {
  const outputs = { key: { from: { apiVersion: 'v1', kind: 'Secret', name: 'a' }, value: 'self.data' } };
  expect(refusals(planOf([step('a')], { outputs }))).toEqual([expect.stringContaining('none may come from a Secret')]);
});

describe('a late value', () => {
  const helper = step('helper', {
    temporary: true,
    capture: { from: 'helper', paths: ['/etc/app.conf'], optional: ['/extra', ['/theme', '/old/theme']] },
  });
  const using = (object, needs = ['helper']) => refusals(planOf([helper, { name: 'app', needs, objects: [object] }]));
  const captured = (more) => ({ key: { captured: { step: 'helper', path: '/etc/app.conf', ...more } } });
  const secretKeyRef = { name: 'db', key: 'password' };

  test('may be a captured file, a reference or a generated password', () => {
    expect(using(configMap('a', captured()))).toEqual([]);
    expect(using(secret('a', { ...captured(), b: { secretKeyRef }, c: { generate: {} } }))).toEqual([]);
  });

  test.each(['/extra', '/theme'])('may be the optional file %s', (path) => {
    expect(using(configMap('a', captured({ path })))).toEqual([]);
  });

  test.each([
    [configMap('a', captured({ path: '/old/theme' })), 'no step "helper" captures /old/theme'],
    [configMap('a', { key: { generate: {} } }), 'a secret value may go only into a Secret'],
    [configMap('a', captured({ settings: { password: { secretKeyRef } } })), 'may go only into a Secret'],
    [configMap('a', captured({ path: '/etc/ap.conf' })), 'did you mean "/etc/app.conf"?'],
    [configMap('a', { key: { nested: 'yaml' } }), 'data.key: must be a string, or a mapping with captured'],
    [secret('a', { key: { generate: { length: 4 } } }), 'stringData.key.generate.length: must be at least 8'],
  ])('is refused in %j', (object, message) => expect(using(object)).toEqual([expect.stringContaining(message)]));

  test('needs the step that captures it', () => {
    expect(using(configMap('a', captured()), [])).toEqual([expect.stringContaining('must need that step')]);
  });
});

test('any value in any field gives a Plan or a refusal, never a crash', () => {
  const fields = ['name', 'needs', 'objects', 'capture', 'forEach', 'waitFor', 'readiness', 'approval', 'chart'];
  const property = fc.property(fc.constantFrom(...fields), fc.jsonValue({ maxDepth: 3 }), (field, value) => {
    const plans = [
      planOf([step('a', { [field]: value })]),
      planOf([value]),
      planOf([step('a', { objects: [secret('a', value)] })]),
      planOf([step('a')], { parameters: value }),
      planOf([step('a')], { outputs: value }),
    ];
    for (const plan of plans) expect(() => refusals(plan)).not.toThrow();
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});
