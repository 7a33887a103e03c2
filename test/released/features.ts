import { join } from 'node:path';
import {
  configMap,
  unprobedDeployment,
  folderWith,
  job,
  kube,
  plan,
  secret,
  setPodRules,
  step,
  stepIn,
} from '../support/index.js';
import { chartOf } from '../support/programs.js';

const IMAGE = 'app:${params.tag}';
const CHART_IMAGE = 'app:{{ .Values.tag }}';

const planOf = (namespace, steps, spec = {}) => plan(namespace, steps, { parameters: { tag: {} }, ...spec });
const chartStep = (values = {}, more = {}) => ({
  name: 'web',
  chart: { name: 'chart', values: { tag: '${params.tag}', ...values } },
  ...more,
});

function hook(name, events, policy = 'before-hook-creation') {
  const annotations = { 'helm.sh/hook': events, 'helm.sh/hook-delete-policy': policy };
  return job(name, { image: CHART_IMAGE, metadata: { annotations } });
}

const HOOKS = {
  'templates/migrate.yaml': hook('migrate', 'pre-install,pre-upgrade'),
  'templates/smoke.yaml': hook('smoke', 'post-install,post-upgrade', 'hook-succeeded'),
  'templates/restore.yaml': hook('restore', 'pre-rollback'),
  'templates/farewell.yaml': hook('farewell', 'pre-delete'),
};

const LOOKED_UP_PASSWORD = `
{{- $found := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: copy}
data: {password: {{ dig "data" "password" "" $found | quote }}}
`;

/** A Job whose termination message is the tag, as the step's output `version`. */
const migration = step('schema', [job('schema', { image: IMAGE, sim: { 'termination-message': 'v${params.tag}' } })], {
  outputs: { version: { from: { apiVersion: 'batch/v1', kind: 'Job', name: 'schema' }, value: 'terminationMessage' } },
});

/** Holds the step by the second version's pods of that name. */
const byPods = (step, name = step) => ({
  step,
  hold: (namespace) => setPodRules(namespace, [{ match: `^${name}-`, image: ':2$', hold: true }]),
  lift: (namespace) => setPodRules(namespace, []),
});

/** Holds the step by the absence of the Secret `gate-2`. */
const byGate = (step) => ({ step, hold: () => undefined, lift: (namespace) => openGate(namespace, '2') });

const openGate = (namespace, tag) =>
  kube.create({ ...secret('', { key: 'opened' }), metadata: { name: `gate-${tag}`, namespace } });

/**
 * An input for each feature that adds to what a release stores. All take the parameter `tag`, and deploy `app:TAG` as
 * the Deployment `web`. `jobs` are those that an upgrade runs, and `points` are where an upgrade can be held.
 */
export const FEATURES = {
  chart: {
    files: (namespace) => ({
      'plan.json': planOf(namespace, [chartStep()]),
      ...chartOf({
        ...HOOKS,
        'templates/web.yaml': unprobedDeployment('web', { image: CHART_IMAGE }),
        'templates/NOTES.txt': 'Revision {{ .Release.Revision }}',
      }),
    }),
    jobs: ['migrate', 'smoke'],
    points: {
      'pre-hook': byPods('web.pre-upgrade.1', 'migrate'),
      objects: byPods('web'),
      'post-hook': byPods('web.post-upgrade.1', 'smoke'),
    },
  },

  'worker-chart': {
    files: (namespace) => ({
      'plan.json': planOf(namespace, [
        step('db', [secret('db', { password: { generate: {} } })]),
        migration,
        chartStep({ version: '${steps.schema.version}' }, { needs: ['db'] }),
      ]),
      ...chartOf({
        ...HOOKS,
        'templates/copy.yaml': LOOKED_UP_PASSWORD,
        'templates/conf.yaml': configMap('conf', { version: '{{ .Values.version }}' }),
        'templates/web.yaml': unprobedDeployment('web', { image: CHART_IMAGE }),
      }),
    }),
    jobs: ['migrate', 'schema', 'smoke'],
    points: { unrendered: byPods('schema'), rendered: byPods('web') },
  },

  outputs: {
    files: (namespace) => ({
      'plan.json': planOf(
        namespace,
        [
          migration,
          step('web', [
            configMap('conf', { version: '${steps.schema.version}' }),
            unprobedDeployment('web', { image: IMAGE }),
          ]),
        ],
        {
          outputs: {
            version: { from: { apiVersion: 'v1', kind: 'ConfigMap', name: 'conf' }, value: 'self.data.version' },
          },
        },
      ),
    }),
    jobs: ['schema'],
    points: { unread: byPods('schema'), read: byPods('web') },
  },

  modules: {
    files: (namespace) => ({
      'plan.json': planOf(namespace, [
        { name: 'store', plan: 'store.json', params: { tag: '${params.tag}' } },
        step('absent', [configMap('absent')], { when: 'params.tag == "none"' }),
        step('zones', [configMap('zone-${each.name}')], { forEach: { items: ['a', 'b'] } }),
        step('web', [
          configMap('conf', { version: '${steps.store.version}' }),
          unprobedDeployment('web', { image: IMAGE }),
        ]),
      ]),
      'store.json': planOf(
        undefined,
        [migration, step('db', [configMap('db', { version: '${steps.schema.version}' })])],
        {
          outputs: {
            version: { from: { apiVersion: 'v1', kind: 'ConfigMap', name: 'db' }, value: 'self.data.version' },
          },
        },
      ),
    }),
    jobs: ['schema'],
    points: { inside: byPods('store.schema', 'schema'), after: byPods('web') },
  },

  checks: {
    files(namespace) {
      // There is no such Service, so this fails while its header's Secret is missing, and then passes.
      const headers = { 'x-gate': { secretKeyRef: { name: 'gate-${params.tag}', key: 'key' } } };
      const http = { service: 'web', port: 80, headers };
      const check = { name: 'home', http, every: '3s', maxFailures: 100, onUnreachable: 'pass' };
      const web = step('web', [unprobedDeployment('web', { image: IMAGE })]);
      return { 'plan.json': planOf(namespace, [web, { name: 'verify', needs: ['web'], checks: [check] }]) };
    },
    jobs: [],
    points: { measuring: byGate('verify') },
  },

  /** More steps than apply at once, and with `width` over 250, more than run at once. */
  wide: {
    files(namespace, width = 30) {
      const waitFor = [{ apiVersion: 'v1', kind: 'Secret', name: 'gate-${params.tag}' }];
      const names = Array.from({ length: width }, (_, index) => `part-${index}`);
      const parts = names.map((name) => step(name, [configMap(name, { tag: '${params.tag}' })], { waitFor }));
      return {
        'plan.json': planOf(namespace, [
          ...parts,
          step('web', [unprobedDeployment('web', { image: IMAGE })], { needs: names }),
        ]),
      };
    },
    jobs: [],
    points: { queued: byGate('part-0') },
  },
};

export const POINTS = Object.entries(FEATURES).flatMap(([feature, { points }]) =>
  Object.keys(points).map((point, index) => ({ feature, point, isFirst: index === 0 })),
);

export const sourceOf = (files) => ({ files: [join(folderWith(files), 'plan.json')] });
export const tagged = (tag) => ({ params: { tag } });

/** Makes the namespace, and starts the deploy of the first version. */
export async function startInstall(client, source, namespace) {
  await setPodRules(namespace, []);
  await openGate(namespace, '1');
  return client.startDeploy(source, tagged('1'));
}

/** Starts the deploy of the second version, and returns it once it is held at a point. */
export async function holdUpgrade(client, source, namespace, { step, hold }) {
  await hold(namespace);
  const run = await client.startDeploy(source, tagged('2'));
  await stepIn(run, step, 'running', /./);
  return run;
}
