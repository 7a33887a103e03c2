import fc from 'fast-check';
import { claim, configMap, deployment, plan, statefulSet, step } from '../support/objects.js';

export const RELEASES = ['red', 'blue'];
export const PLANTED = 'planted-secret';

/** The objects that releases and the stranger compete for. `h` is the home namespace, and names all else of a world. */
export const PARTS = {
  namespace: (h) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: `${h}-x` } }),
  definition: (h) => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `things.${h}.example.com` },
    spec: {
      group: `${h}.example.com`,
      scope: 'Namespaced',
      names: { kind: 'Thing', plural: 'things' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
    },
  }),
  thing: (h) => ({ apiVersion: `${h}.example.com/v1`, kind: 'Thing', metadata: { name: 'thing', namespace: h } }),
  config: (h, version) => configMap('config', { version }, { namespace: h }),
  tenant: (h, version) => configMap('tenant', { version }, { namespace: `${h}-x` }),
  claim: (h) => ({ ...claim('data'), metadata: { name: 'data', namespace: h } }),
  user: (h) =>
    deployment('user', {
      metadata: { namespace: h },
      spec: { replicas: 0 },
      pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
    }),
  /** Its selector cannot be changed in place. */
  web: (h, version) => {
    const labels = { app: 'web', track: `v${version}` };
    const { spec, ...web } = deployment('web', { metadata: { namespace: h } });
    return {
      ...web,
      spec: { replicas: 0, selector: { matchLabels: labels }, template: { ...spec.template, metadata: { labels } } },
    };
  },
  set: (h) => statefulSet('db', { metadata: { namespace: h }, spec: { volumeClaimTemplates: [claim('disk')] } }),
};

/** A helper that the lock cannot own, so that Kubernetes does not collect it. */
export const clusterHelper = (home, release) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  metadata: { name: `helper-${release}-${home}` },
});

/** Only the stranger makes these. */
export const LOOK_ALIKES = {
  datedCopy: (h) => ({ ...claim('copy'), metadata: { name: 'disk-db-20240101', namespace: h, labels: { app: 'db' } } }),
  tied: (h) => ({ ...claim('copy'), metadata: { name: 'tied', namespace: h } }),
  unlabelled: (h) => ({ ...claim('copy'), metadata: { name: 'disk-db-1', namespace: h } }),
};

const sometimes = (every) => fc.nat(every - 1).map((lot) => lot === every - 1);
const release = fc.constantFrom(...RELEASES);
const part = fc.constantFrom(...Object.keys(PARTS));
const alsoDelete = fc.constantFrom([], ['claims'], ['claims', 'volumes', 'namespaces', 'crds'], ['namespaces', 'crds']);
const typed = (type, fields, weight) => ({ weight, arbitrary: fc.record({ type: fc.constant(type), ...fields }) });

const operation = fc.oneof(
  typed(
    'deploy',
    {
      release,
      parts: fc.subarray(Object.keys(PARTS), { maxLength: 4 }),
      version: fc.constantFrom('1', '2'),
      protect: sometimes(4),
      replace: sometimes(2),
      fixed: sometimes(5),
      composed: sometimes(3),
      adopt: sometimes(2),
      takeOver: sometimes(3),
      alsoDelete,
      ending: fc.constantFrom('ok', 'ok', 'ok', 'ok', 'failed', 'cancelled', 'superseded', 'reverted'),
    },
    10,
  ),
  typed('rollback', { release, back: fc.constantFrom(undefined, 0, 1, 2), alsoDelete, adopt: sometimes(3) }, 4),
  typed(
    'destroy',
    {
      release,
      alsoDelete,
      adopt: sometimes(3),
      how: fc.constantFrom(...Array(6).fill('plain'), 'keepObjects', 'deleteNamespace'),
    },
    3,
  ),
  typed('create', { part: fc.constantFrom(...Object.keys(PARTS), 'datedCopy', 'unlabelled') }, 4),
  typed('copy', { part: fc.constantFrom('config', 'tenant') }, 1),
  typed('edit', { part: fc.constantFrom('config', 'tenant') }, 1),
  typed('tie', { controller: sometimes(2) }, 2),
  typed('delete', { part }, 1),
  typed('restore', {}, 1),
);

export const sequences = fc.noBias(fc.array(operation, { minLength: 1, maxLength: 10, size: 'max' }));

/** Helpers, the parts, and a last step at which a deploy can fail or be stopped. */
export function planOf(home, { release, parts, version, protect, replace, fixed, composed, ending }, serial) {
  const objects = parts.map((name) => PARTS[name](home, version));
  const last = {
    ...(ending === 'failed' && { readiness: [{ failed: 'true' }] }),
    ...(!['ok', 'failed'].includes(ending) && { approval: `Ship ${PLANTED}-${version}?` }),
  };
  const steps = [
    step('helper', [configMap(`helper-${release}`), clusterHelper(home, release)], { temporary: true }),
    ...(composed ? [step('source', [configMap(`source-${release}`, { version })])] : []),
    ...(objects.length > 0 ? [step('parts', objects, { protect, replace })] : []),
    step('last', [configMap(`last-${release}`, { serial: String(serial) })], last),
  ].map((each, at, all) => ({ ...each, needs: at > 0 ? [all[at - 1].name] : [] }));
  return plan(
    home,
    steps,
    fixed ? { fixed: [{ name: 'key', value: `${PLANTED}-${version}`, reason: 'data' }] } : {},
    release,
  );
}

/** The same Plan, with its parts in a module behind a condition, their version from an output, and a list for the last step. */
export function composedFrom(flat, home, { parts, protect, replace }) {
  const named = (name) => flat.spec.steps.find((each) => each.name === name);
  const [helper, source, last] = ['helper', 'source', 'last'].map(named);
  const objects = parts.map((name) => PARTS[name](home, '${params.version}'));
  const from = { apiVersion: 'v1', kind: 'ConfigMap', name: source.objects[0].metadata.name };
  const steps = [
    helper,
    { ...source, outputs: { version: { from, value: 'self.data.version' } } },
    {
      name: 'module',
      needs: ['source'],
      when: 'size(params.parts) > 0',
      params: { version: '${steps.source.version}' },
      plan: plan(home, [step('parts', objects, { protect, replace })], { parameters: { version: {} } }),
    },
    {
      ...last,
      needs: ['module'],
      forEach: { items: [flat.metadata.name] },
      objects: [configMap('last-${each.name}', last.objects[0].data)],
    },
  ];
  return { ...flat, spec: { ...flat.spec, parameters: { parts: { type: 'array', default: parts } }, steps } };
}

/** The same Plan, with a secret parameter wherever it has that value. */
export function withSecret(plan, secret) {
  const spec = JSON.parse(JSON.stringify(plan.spec).replaceAll(secret, '${params.planted}'));
  return { ...plan, spec: { ...spec, parameters: { ...spec.parameters, planted: { secret: true } } } };
}
