import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import { WORKER_RULES } from '../../../src/engine/permissions.js';
import { refOf } from '../../../src/protocol/objects.js';
import { findTool } from '../../../src/sandbox/index.js';
import { freePort } from '../../../src/sandbox/ports.js';
import {
  cli,
  configMap,
  env,
  eventually,
  fileWith,
  get,
  kube,
  launch,
  launchCli,
  list,
  names,
  plan,
  secret,
  setPodRules,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import {
  admit,
  apply,
  current,
  documentsIn,
  eventsOf,
  example,
  gone,
  installOurs,
  reaches,
  runsOf,
  saying,
} from './support.js';

const namespaces = Object.fromEntries(
  ['curve', 'doris', 'submarine', 'tenant', 'secrets', 'late'].map((key) => [key, unique(key)]),
);
const taskQueue = unique('queue');
let worker, operator;

async function kubectl(args, input = '') {
  const { code, stdout, stderr } = await launch(await findTool('kubectl'), ['--cache-dir=', ...args], { input }).ended;
  expect([code, stderr]).toEqual([0, '']);
  return stdout;
}

/** Runs a Deployment's own command here, with nothing but its account's token. */
async function runAsInstalled(name, more) {
  const { spec } = (await get('Deployment', 'falsework', name)).spec.template;
  const config = JSON.parse(readFileSync(env.KUBECONFIG, 'utf8'));
  config.users[0].user.token = (await kubectl(['-n', 'falsework', 'create', 'token', spec.serviceAccountName])).trim();
  const [container] = spec.containers;
  const ports = await Promise.all(container.ports.map(() => freePort()));
  const local = (text) =>
    container.ports.reduce(
      (arg, { containerPort }, at) => arg.replace(new RegExp(`=.*:${containerPort}$`), `=127.0.0.1:${ports[at]}`),
      text,
    );
  const process = launchCli([...container.args.map(local), ...more], {
    env: { KUBECONFIG: fileWith(config, 'kubeconfig'), FALSEWORK_TASK_QUEUE: taskQueue },
  });
  const url = `http://127.0.0.1:${ports[0]}`;
  for (const probe of [container.livenessProbe, container.readinessProbe])
    await eventually(async () =>
      expect([(await fetch(url + probe.httpGet.path)).status, process.output.stderr]).toEqual([
        200,
        expect.any(String),
      ]),
    );
  return { ...process, url };
}

beforeAll(async () => {
  await Promise.all([kubectl(['apply', '-k', 'deploy']), installOurs()]);
  [worker, operator] = await Promise.all([
    runAsInstalled('falsework-worker', []),
    runAsInstalled('falsework-operator', ['--namespaces', Object.values(namespaces).join(), '--retry-after=1s']),
  ]);
});

/** Its ports are its own, since other tests run Curve on the same nodes. */
function curve(namespace, offset) {
  const resource = example('curve/one-host.yaml', namespace);
  const { etcd, mds, storage } = resource.spec;
  for (const part of [etcd, mds, storage]) for (const key in part) if (/port$/i.test(key)) part[key] += offset;
  return resource;
}

/** Without its autoscaler, whose controller takes 15 seconds to notice it. */
function doris(namespace) {
  const resource = example('doris/cluster.yaml', namespace);
  delete resource.spec.cnSpec;
  return resource;
}

test.concurrent(
  "Curve deploys with the worker's own token, and what it lacks is named by verb and resource",
  async () => {
    const namespace = unique('direct');
    await setPodRules(namespace, []);
    const access = documentsIn((await cli(['role', 'CurveCluster', '-n', namespace, '--worker'])).stdout);
    const lacking = structuredClone(access);
    const jobs = lacking[1].rules.find(({ resources }) => resources.includes('jobs'));
    jobs.verbs = jobs.verbs.filter((verb) => verb !== 'create');
    const deploy = () => cli(['deploy', fileWith(curve(namespace, 11_000)), '--task-queue', taskQueue]);

    for (const object of lacking) await kube.apply(object);
    expect(await deploy()).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(
        '"system:serviceaccount:falsework:falsework-worker" cannot create resource "jobs"',
      ),
    });
    expect(await names('Deployment', namespace)).toEqual([]);
    for (const object of access) await kube.apply(object);
    expect(await deploy()).toMatchObject({ code: 0 });
    expect((await names('Deployment', namespace)).filter((name) => name.includes('chunkserver'))).toHaveLength(3);
  },
);

test.concurrent.each([
  ['curve', (namespace) => curve(namespace, 12_000), { curveVersion: { image: 'opencurvedocker/curvebs:v1.2' } }],
  [
    'doris',
    doris,
    { feStatus: expect.objectContaining({ runningInstances: ['sales-fe-0', 'sales-fe-1', 'sales-fe-2'] }) },
  ],
  [
    'submarine',
    (namespace) => example('submarine/submarine.yaml', namespace),
    { submarineState: { state: 'RUNNING', errorMessage: '' }, availableServerReplicas: 2 },
  ],
])('%s comes and goes through the operator, with the printed Role and no more', async (key, resourceIn, fields) => {
  const resource = resourceIn(namespaces[key]);
  await admit(namespaces[key], [resource.kind]);
  await apply(resource);
  await reaches(resource, 'Ready', { revision: 1, ...fields });
  await kube.delete(refOf(resource));
  await gone(resource);
  expect([await names('Deployment', namespaces[key]), await names('StatefulSet', namespaces[key])]).toEqual([[], []]);
});

test.concurrent(
  "a resource can neither grant itself a role, nor read another namespace's Secret or the operator's files",
  async () => {
    const [namespace, other] = [namespaces.tenant, unique('other')];
    // A fleet's Role may make Roles and bindings, which is the harder case.
    await Promise.all([admit(namespace, ['Plan', 'OperatorFleet']), admit(other)]);
    await kube.create({ ...secret('keys', { key: 'not-for-tenants' }), metadata: { name: 'keys', namespace: other } });
    const binding = (kind, name) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind,
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', name: 'falsework-deployer', namespace }],
    });
    const keys = { apiVersion: 'v1', kind: 'Secret', name: 'keys', namespace: other };
    const elsewhere = `cannot get resource "secrets" in API group "" in the namespace "${other}"`;
    const cases = [
      [
        'role',
        [step('a', [binding('RoleBinding', 'admin')])],
        'attempting to grant RBAC permissions not currently held',
      ],
      ['cluster-role', [step('a', [binding('ClusterRoleBinding', namespace)])], 'resource "clusterrolebindings"'],
      ['write', [step('a', [configMap('planted')], { namespace: other })], `in the namespace "${other}"`],
      [
        'wait',
        [step('a', [], { waitFor: [{ ...keys, ready: 'has(self.data)' }] })],
        `resource "secrets" in API group "" in the namespace "${other}"`,
      ],
      ['copy', [step('a', [{ ...secret('keys', {}), metadata: { name: 'keys', namespace: other } }])], elsewhere],
      [
        'file',
        [{ name: 'a', files: [fileWith(configMap('from-disk'))] }],
        'a worker reads no files and runs no programs',
      ],
    ];
    for (const [name, steps] of cases) await apply(plan(namespace, steps, {}, name));
    for (const [name, steps, refusal] of cases) {
      const resource = plan(namespace, steps, {}, name);
      await reaches(resource, 'Failed', saying(refusal));
      await kube.delete(refOf(resource));
    }
    expect(await get('RoleBinding', namespace, 'admin')).toBeUndefined();
    expect(await get('ClusterRoleBinding', undefined, namespace)).toBeUndefined();
    expect([await names('ConfigMap', other), await names('ConfigMap', namespace)]).toEqual([[], []]);
  },
);

test.concurrent('a namespace that has not opted in says what it lacks, and deploys once it has', async () => {
  const namespace = namespaces.late;
  await setPodRules(namespace, []);
  const resource = await apply(plan(namespace, [step('settings', [configMap('settings')])]));
  const status = await reaches(resource, 'Failed', saying(`"falsework role Plan -n ${namespace}"`));
  expect(status.conditions[0]).toMatchObject({ reason: 'Forbidden', ...saying('cannot get resource "secrets"') });
  expect((await current(resource)).metadata.finalizers).toBeUndefined();
  await kubectl(['apply', '-f', '-'], (await cli(['role', 'Plan', '-n', namespace])).stdout);
  await reaches(resource, 'Ready');
  const metrics = await (await fetch(`${operator.url}/metrics`)).text();
  expect(metrics).toMatch(/^falsework_operator_resources\{kind="Plan",phase="\w+"\} \d+$/m);
  await eventually(async () =>
    expect(await (await fetch(`${operator.url}/metrics`)).text()).toContain(
      'runs_total{kind="Plan",outcome="Succeeded"}',
    ),
  );
});

test.concurrent('a secret value reaches no status, Event, log or history', async () => {
  const [namespace, password] = [namespaces.secrets, unique('Hunter2_')];
  await admit(namespace);
  // The server quotes a value that it refuses.
  const leaky = configMap('leaky', {}, { labels: { key: '${params.password}!' } });
  const parameters = { password: { secret: true, default: password } };
  const resource = await apply(plan(namespace, [step('a', [leaky])], { parameters }));
  const refused = await reaches(resource, 'Failed', saying('***!'));
  await apply(plan(namespace, [step('a', [secret('keys', { password: '${params.password}' })])], { parameters }));
  await reaches(resource, 'Ready');
  const [run] = await eventually(async () => ((await runsOf(resource)).length ? runsOf(resource) : Promise.reject()));
  const { events } = await temporal.workflow.getHandle(run.workflowId).fetchHistory();
  const input = Buffer.from(events[0].workflowExecutionStartedEventAttributes.input.payloads[0].data).toString();
  expect(input).toContain('StoredInput');
  const shown = [refused, input, await eventsOf(resource), operator.output, worker.output];
  expect(JSON.stringify(shown)).not.toContain(password);
  const lines = operator.output.stderr
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(
    expect.objectContaining({ level: 'warn', kind: 'Plan', release: `${namespace}/app`, reason: 'InvalidInput' }),
  );
});

test.concurrent('the pods pass the restricted profile, and the worker holds only what the engine lists', async () => {
  await eventually(async () => expect(await list('Pod', 'falsework')).toHaveLength(3));
  const { rules } = await get('ClusterRole', undefined, 'falsework-worker');
  const account = { apiGroups: [''], resources: ['serviceaccounts'], resourceNames: ['falsework-deployer'] };
  expect(rules).toEqual([{ ...account, verbs: ['impersonate'] }, ...WORKER_RULES]);
});
