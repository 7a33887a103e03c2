import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import {
  cli,
  client,
  configMap,
  deployment,
  failureOf,
  fileWith,
  folderWith,
  get,
  kube,
  names,
  plan,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { customKind } from '../readiness/support.js';

const POD = `
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  automountServiceAccountToken: no
  containers:
    - name: main
      image: app:1
  volumes:
    - {name: a, configMap: {name: a, defaultMode: 0644}}
    - {name: b, configMap: {name: b, defaultMode: 0400}}
`;
const deployFile = (text, namespace = unique()) =>
  client.deploy({ files: [fileWith(text, 'pod.yaml')] }, { name: 'app', namespace });

test.concurrent('what the server stores is what the files and the pipe meant', async () => {
  const namespace = unique();
  const { definition, group } = customKind({
    spec: { type: 'object', properties: { match: { type: 'string', enum: ['EQUALS'], default: '=' } } },
  });
  const ingress = [{ from: [{ podSelector: { matchLabels: { app: 'web' } } }] }];
  const folder = folderWith({
    'pod.yaml': `# The web tier\n---\n${POD}---\n`.replaceAll('\n', '\r\n'),
    'crd.yaml': `# With a bare sign\n${JSON.stringify(definition).replace('"EQUALS"', '=')}`,
    'widget.yaml': `apiVersion: ${group}/v1\nkind: Widget\nmetadata: {name: a}\nspec: {}`,
    'policy.json': {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'web' },
      spec: { podSelector: {}, ingress },
    },
  });
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMapList', items: [configMap('a'), configMap('b')] });
  expect(await cli(['deploy', folder, '-', '--name', 'app', '-n', namespace], { input })).toMatchObject({ code: 0 });

  expect((await get('Pod', namespace, 'web')).spec).toMatchObject({
    automountServiceAccountToken: false,
    volumes: [{ configMap: { defaultMode: 420 } }, { configMap: { defaultMode: 256 } }],
  });
  expect((await kube.get({ apiVersion: `${group}/v1`, kind: 'Widget', namespace, name: 'a' })).spec).toEqual({
    match: '=',
  });
  const policy = await kube.get({ apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', namespace, name: 'web' });
  expect(policy.spec.ingress).toEqual(ingress);
  for (const name of ['a', 'b']) {
    expect((await get('ConfigMap', namespace, name)).metadata.labels).toMatchObject({ 'falsework.dev/release': 'app' });
  }
});

test.concurrent('a parameter that YAML would take for a boolean or a number arrives as text', async () => {
  const namespace = unique();
  const words = ['yes', 'no', 'on', '0644', '1.10'];
  const data = Object.fromEntries(words.map((_, index) => [`p${index}`, `\${params.p${index}}`]));
  const parameters = Object.fromEntries(Object.keys(data).map((name) => [name, {}]));
  const file = fileWith(plan(namespace, [step('app', [configMap('a', data)])], { parameters }));
  await cli(['deploy', file, ...words.map((word, index) => `--set=p${index}=${word}`)]);
  expect(Object.values((await get('ConfigMap', namespace, 'a')).data)).toEqual(words);
});

test.concurrent('a misspelt field is refused before any write, with file, line and the likely word', async () => {
  const namespace = unique();
  const folder = folderWith({ 'a.json': configMap('a'), 'pod.yaml': POD.replace('image:', 'imagee:') });
  const { code, stderr } = await cli(['deploy', folder, '--name', 'app', '-n', namespace]);
  expect(code).toBe(2);
  expect(stderr).toContain(`${join(folder, 'pod.yaml')}:9:7: spec.containers[0].imagee: `);
  expect(stderr).toContain('unknown field; did you mean "image"?');
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();
});

test.concurrent.each([
  ['app:1', '1.5', /pod.yaml:9:7: spec.containers\[0\].image: .*expected string/],
  ['name: main', 'name: Main', /pod.yaml:8:7: spec.containers\[0\].name: .*RFC 1123/],
  ['kind: Pod', 'kind: Pods', /pod.yaml:3:1: kind: .*did you mean "Pod"\?/],
  ['apiVersion: v1', 'apiVersion: apps/v1', /pod.yaml:3:1: kind: .*apps\/v1/],
  ['{name: web}', '{generateName: web-}', /pod.yaml:4:1: metadata.name: .*generateName cannot be used/],
])('%s written as %s is refused at its line', async (right, wrong, message) => {
  const error = await failureOf(deployFile(POD.replace(right, wrong)));
  expect(error).toMatchObject({ name: 'InvalidInput', message: expect.stringMatching(message) });
});

test.concurrent(
  'a misspelt field of a kind that the same deploy defines fails its step, and is not dropped',
  async () => {
    const { definition, widget } = customKind({ spec: { type: 'object', properties: { size: { type: 'integer' } } } });
    const error = await failureOf(
      client.deploy(plan(unique(), [step('app', [definition, widget('a', { sizes: 1 })])])),
    );
    expect(error.message).toMatch('spec.sizes: unknown field');
  },
);

test.concurrent("the server's warnings reach the user, once", async () => {
  const pod = { nodeSelector: { 'beta.kubernetes.io/os': 'linux' } };
  const input = plan(unique(), [step('app', [deployment('web', { pod, spec: { replicas: 0 } })])]);
  const { code, stderr } = await cli(['deploy', fileWith(input)]);
  expect(code).toBe(0);
  expect(stderr.match(/warning: Deployment \S+\/web: .*beta.kubernetes.io\/os.*deprecated/g)).toHaveLength(1);
});

test.concurrent('a CRD larger than all annotations may be is deployed, and a repeat leaves it alone', async () => {
  const { definition } = customKind({ spec: { type: 'object', description: 'long '.repeat(60_000) } });
  const input = plan(unique(), [step('app', [definition])]);
  await client.deploy(input);
  const { metadata } = await get('CustomResourceDefinition', undefined, definition.metadata.name);
  expect(JSON.stringify(metadata.annotations).length).toBeLessThan(200);
  expect(await client.deploy(input)).toMatchObject({ changed: false });
});

test.concurrent('ten steps of 600 KB start together, and the history stays small', async () => {
  const namespace = unique();
  const steps = Array.from({ length: 10 }, (_, at) =>
    step(`s${at}`, [configMap(`c${at}`, { noise: randomBytes(450_000).toString('base64') })]),
  );
  const run = await client.startDeploy(plan(namespace, steps));
  await run.result();
  expect(await names('ConfigMap', namespace)).toHaveLength(10);
  expect((await temporal.workflow.getHandle(run.info.workflowId).describe()).historySize).toBeLessThan(100_000);
});

test.concurrent.each([{ files: ['web.yaml'] }, { kustomize: '.' }, { chart: { name: 'web' } }])(
  'a worker refuses %j by name',
  async (source) => {
    const args = [plan(unique(), [{ name: 'app', ...source }])];
    const { cause } = await failureOf(
      temporal.workflow.execute('deploy', { taskQueue: 'falsework', workflowId: unique(), args }),
    );
    expect(cause).toMatchObject({
      type: 'InvalidInput',
      message: expect.stringContaining(`resolve "${Object.keys(source)}"`),
    });
  },
);
