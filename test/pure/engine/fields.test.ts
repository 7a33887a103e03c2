import { expect, test } from '@jest/globals';
import { clashesBetween, normalized } from '../../../src/engine/decide/like-kubectl.js';
import { withSharedFields } from '../../../src/engine/decide/shared-fields.js';
import { isNoOp } from '../../../src/engine/model/fields.js';
import { claim, deployment } from './support.js';

const of = (apiVersion, kind, fields, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name: 'it', ...metadata },
  ...fields,
});
const webhook = (caBundle, metadata?) =>
  of(
    'admissionregistration.k8s.io/v1',
    'ValidatingWebhookConfiguration',
    { webhooks: [{ name: 'a', clientConfig: { caBundle } }] },
    metadata,
  );
const injected = { annotations: { 'cert-manager.io/inject-ca-from': 'a/b' } };
const role = (rules) => of('rbac.authorization.k8s.io/v1', 'ClusterRole', { aggregationRule: {}, ...rules });
const custom = (spec) => of('example.com/v1', 'Database', { spec });
const sized = (storage, metadata = {}) => ({
  ...claim('it', { resources: { requests: { storage } } }),
  metadata: { name: 'it', ...metadata },
});
const owning = (fieldsV1, manager = 'falsework') => ({ managedFields: [{ manager, fieldsV1 }] });
const ownsStorage = owning({ 'f:spec': { 'f:resources': { 'f:requests': { 'f:storage': {} } } } });
const tls = (value, metadata?) => of('v1', 'Secret', { data: { crt: value } }, metadata);
const autoscalers = [{ metadata: {}, spec: { scaleTargetRef: { kind: 'Database', name: 'it' } } }];
const observed = { autoscalers, replicasPaths: new Map([['Database.example.com', '.spec.instances']]) };

test.each([
  ['an empty CA', webhook(''), webhook('Q0E='), webhook('Q0E=')],
  ['a CA that is a line break', webhook('Cg=='), webhook('Q0E='), webhook('Q0E=')],
  ['a CA that an injector is asked for', webhook('b2xk', injected), webhook('Q0E='), webhook('Q0E=', injected)],
  ['a CA of our own', webhook('b3Vycw=='), webhook('Q0E='), webhook('b3Vycw==')],
  ['aggregated rules', role({ rules: [] }), role({ rules: [{ verbs: ['get'] }] }), role({})],
  ['autoscaled replicas', custom({ instances: 2, size: 2 }), custom({ instances: 9, size: 1 }), custom({ size: 2 })],
  ['a claim that has grown', sized('1Gi'), sized('1500Mi', ownsStorage), sized('1500Mi')],
  ['a claim that is to grow', sized('2G'), sized('1500Mi', ownsStorage), sized('2G')],
  [
    'an empty key that a controller filled',
    tls(''),
    tls('eA==', owning({ 'f:data': { 'f:crt': {} } }, 'rotator')),
    tls(undefined),
  ],
  [
    'an empty key that a person filled',
    tls(''),
    tls('eA==', owning({ 'f:data': { 'f:crt': {} } }, 'kubectl-edit')),
    tls(''),
  ],
])('what is sent for %s', (_, object, live, sent) =>
  expect(withSharedFields(object, {}, live, observed)).toEqual(sent),
);

test.each([
  [{ paths: ['/spec/template/spec/containers/*/image'] }, 'theirs'],
  [{ kind: 'Deployment', name: 'web', paths: ['/spec/template/spec/containers/0/image'] }, 'theirs'],
  [{ name: 'other', paths: ['/spec/template/spec/containers/0/image'] }, 'ours'],
])('ignoring %j', (rule, image) => {
  const sent = withSharedFields(
    deployment('web', { image: 'ours' }),
    { ignore: [rule] },
    deployment('web', { image: 'theirs' }),
    observed,
  );
  expect(sent.spec.template.spec.containers[0].image).toBe(image);
});

const withEnv = (...env) => deployment('web', { container: { env: env.map(([name, value]) => ({ name, value })) } });
test.each([
  [custom({ a: null, b: [{ c: null }] }), custom({ b: [{}] })],
  [withEnv(['A', '1'], ['B', '2'], ['A', '3']), withEnv(['B', '2'], ['A', '3'])],
  [
    withEnv(['A', '1'], ['B', '$(A)$$(A)'], ['A', '$(A):2'], ['C', '$(A)']),
    withEnv(['B', '1$$(A)'], ['A', '1:2'], ['C', '$(A)']),
  ],
])('a manifest is sent as kubectl would take it (%#)', (object, sent) => expect(normalized(object)).toEqual(sent));

const variable = (source) => ({ container: { env: [{ name: 'A', ...source }] } });
test.each([
  [
    { spec: { strategy: { type: 'Recreate' } } },
    { spec: { strategy: { type: 'RollingUpdate', rollingUpdate: {} } } },
    ['/spec/strategy'],
  ],
  [
    { spec: { strategy: { type: 'RollingUpdate' } } },
    { spec: { strategy: { type: 'RollingUpdate', rollingUpdate: {} } } },
    [],
  ],
  [variable({ valueFrom: {} }), variable({ value: 'by hand' }), ['/spec/template/spec/containers/0/env/0']],
  [variable({ value: '1' }), variable({ value: '2' }), []],
  [
    { pod: { volumes: [{ name: 'v', secret: {} }] } },
    { pod: { volumes: [{ name: 'other' }, { name: 'v', emptyDir: {} }] } },
    ['/spec/template/spec/volumes/1'],
  ],
])('fields that rule each other out (%#)', (wanted, live, paths) => {
  expect(clashesBetween(deployment('web', wanted), deployment('web', live)).map(({ path }) => path)).toEqual(paths);
});

test("a dry run that follows a controller's write shows no drift for that", () => {
  const manifest = { kind: 'Deployment', metadata: { name: 'web' }, spec: { cpu: '0.5' } };
  const at = (resourceVersion, annotations, cpu = '500m') => ({
    ...manifest,
    metadata: { name: 'web', resourceVersion, annotations },
    spec: { cpu },
  });
  expect(isNoOp(at('2', { revision: '2' }), at('1', { revision: '1' }), manifest)).toBe(true);
  expect(isNoOp(at('2', { revision: '2' }), at('1', { revision: '1' }, '1'), manifest)).toBe(false);
});
