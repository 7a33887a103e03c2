import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { refOf } from '../../../src/protocol/objects.js';
import { ANNOTATIONS, findTool, PROVISIONER, startCluster } from '../../../src/sandbox/index.js';
import { eventually, temporaryDirectories } from './support.js';

const directory = temporaryDirectories();
const namespace = 'default';
const complaints = [];
let cluster, kube;

beforeAll(async () => {
  const outside = directory();
  const imageRoot = join(outside, 'image');
  mkdirSync(join(imageRoot, 'etc'), { recursive: true });
  writeFileSync(join(imageRoot, 'etc/app.conf'), 'from the image');
  writeFileSync(join(outside, 'private'), 'not in the image');
  symlinkSync(join(outside, 'private'), join(imageRoot, 'link'));
  cluster = await startCluster({ nodes: ['a', 'b'], imageRoot, log: (line) => complaints.push(line) });
  kube = cluster.kube;
}, 600_000);
afterAll(() => cluster?.stop());

const make = (apiVersion, kind, name, fields, metadata) =>
  kube.create({ apiVersion, kind, metadata: { name, namespace, ...metadata }, ...fields });
const podSpec = (spec, container) => ({ containers: [{ name: 'main', image: 'app:1', ...container }], ...spec });
const makePod = (name, annotations, spec, container) =>
  make('v1', 'Pod', name, { spec: podSpec(spec, container) }, { annotations });
const makeJob = (name, annotations) =>
  make('batch/v1', 'Job', name, {
    spec: { backoffLimit: 0, template: { metadata: { annotations }, spec: podSpec({ restartPolicy: 'Never' }) } },
  });
const reaches = (object, status) =>
  eventually(async () => expect((await kube.get(refOf(object))).status).toMatchObject(status));
const goes = (ref) => eventually(async () => expect(await kube.get(ref)).toBeUndefined());
const condition = (fields) => ({ conditions: expect.arrayContaining([expect.objectContaining(fields)]) });
const waits = (reason) => ({ containerStatuses: [{ state: { waiting: { reason } } }] });
const READY = condition({ type: 'Ready', status: 'True' });
const annotate = (ref, annotations) => kube.patch(ref, 'merge', { metadata: { annotations } });

async function kubectl(...args) {
  const own = [`--kubeconfig=${cluster.kubeconfig}`, `--cache-dir=${directory()}`];
  return promisify(execFile)(await findTool('kubectl'), [...own, ...args]);
}

async function warningsOf({ metadata }) {
  const fieldSelector = `type=Warning,involvedObject.uid=${metadata.uid}`;
  const events = await kube.list({ apiVersion: 'v1', kind: 'Event', namespace, fieldSelector });
  return events.map(({ reason, message }) => `${reason}: ${message}`);
}

describe('simulated nodes', () => {
  test.concurrent('make a Deployment available behind its Service', async () => {
    const labels = { app: 'web' };
    const template = { metadata: { labels }, spec: podSpec({ hostNetwork: true, nodeName: 'a' }) };
    await make('v1', 'Service', 'web', { spec: { selector: labels, ports: [{ port: 80 }] } });
    const web = await make('apps/v1', 'Deployment', 'web', { spec: { selector: { matchLabels: labels }, template } });
    await reaches(web, { availableReplicas: 1 });
    await eventually(async () => {
      const labelSelector = 'kubernetes.io/service-name=web';
      const slices = await kube.list({ apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', labelSelector });
      expect(slices[0].endpoints).toMatchObject([{ addresses: ['198.18.0.1'], conditions: { ready: true } }]);
    });
  });

  test.concurrent('complete a Job, or fail it', async () => {
    const [good, bad] = [await makeJob('good'), await makeJob('bad', { [ANNOTATIONS.fail]: 'exit' })];
    await reaches(good, condition({ type: 'Complete' }));
    await reaches(bad, condition({ type: 'Failed', reason: 'BackoffLimitExceeded' }));
  });

  test.concurrent('report a crash loop, with its logs and an event', async () => {
    const pod = await makePod('crash', { [ANNOTATIONS.fail]: 'crash', [ANNOTATIONS.logs]: 'one\ntwo\nthree' });
    await reaches(pod, waits('CrashLoopBackOff'));
    expect(await kube.logs(refOf(pod), { container: 'main', tailLines: 2, previous: true })).toBe('two\nthree\n');
    expect(await warningsOf(pod)).toEqual([expect.stringMatching(/^BackOff: /)]);
  });

  test.concurrent('have no logs of a container that never started', async () => {
    const pod = await makePod('pull', { [ANNOTATIONS.fail]: 'pull' });
    await reaches(pod, waits('ImagePullBackOff'));
    await expect(kube.logs(refOf(pod), { container: 'main', tailLines: 2 })).rejects.toThrow(/is waiting to start/);
  });

  test.concurrent("follow a namespace's rules as they change", async () => {
    const home = { apiVersion: 'v1', kind: 'Namespace', name: namespace };
    await annotate(home, { [ANNOTATIONS.pods]: JSON.stringify([{ match: '^held$', hold: true }]) });
    const pod = await makePod('held');
    await reaches(pod, { phase: 'Running', ...condition({ type: 'Ready', status: 'False' }) });
    await annotate(home, { [ANNOTATIONS.pods]: null });
    await reaches(pod, READY);
  });

  test.concurrent('keep a pod terminating for as long as it is told', async () => {
    const pod = await makePod('slow', { [ANNOTATIONS.stopAfter]: '1h' }, { terminationGracePeriodSeconds: 3600 });
    await reaches(pod, READY);
    await kube.delete(refOf(pod));
    await reaches(await makePod('after-slow'), READY);
    await reaches(pod, { phase: 'Running' });
    await annotate(refOf(pod), { [ANNOTATIONS.stopAfter]: null });
    await goes(refOf(pod));
  });

  test.concurrent('start a pod once its volume and its environment exist', async () => {
    const volumes = [{ name: 'v', configMap: { name: 'late' } }];
    const uses = { volumeMounts: [{ name: 'v', mountPath: '/v' }], envFrom: [{ secretRef: { name: 'late' } }] };
    const pod = await makePod('needy', {}, { volumes }, uses);
    await reaches(pod, waits('ContainerCreating'));
    expect(await warningsOf(pod)).toEqual([expect.stringMatching(/^FailedMount: .*configmap "late" not found/)]);
    await make('v1', 'ConfigMap', 'late');
    await reaches(pod, waits('CreateContainerConfigError'));
    await make('v1', 'Secret', 'late');
    await reaches(pod, READY);
  });

  test('serve files of the image and of the pod, and no others', async () => {
    const pod = await makePod('files', { [ANNOTATIONS.files]: JSON.stringify({ '/given': 'naïve\n' }) });
    await reaches(pod, READY);
    const cat = (path) => kube.exec(refOf(pod), 'main', ['cat', '--', path]);
    expect(String((await cat('/given')).stdout)).toBe('naïve\n');
    expect(String((await cat('/etc/app.conf')).stdout)).toBe('from the image');
    for (const path of ['/gone', '/../private', '/link']) {
      expect((await cat(path)).failure).toBe(`cat: ${path}: No such file or directory`);
    }
    // kubectl 1.32 discards a reply that comes before it has set up its streams, and says so.
    const heard = await eventually(async () => {
      const result = await kubectl('exec', 'files', '--', 'cat', '/gone').catch((error) => error);
      expect(result.stderr).not.toContain('Unknown stream id');
      return result;
    });
    expect(heard).toMatchObject({ code: 1, stderr: expect.stringContaining('terminated with exit code 1') });
  });

  test.concurrent('answer only the API server', async () => {
    const node = await kube.get({ apiVersion: 'v1', kind: 'Node', name: 'a' });
    const url = `https://127.0.0.1:${node.status.daemonEndpoints.kubeletEndpoint.Port}/containerLogs/default/a/main`;
    const reply = new Promise((resolve, reject) =>
      get(url, { ca: readFileSync(cluster.caFile) }, resolve).on('error', reject),
    );
    await expect(reply).rejects.toMatchObject({ code: expect.stringMatching(/ECONNRESET|EPIPE/) });
  });

  test.concurrent('can be added', async () => {
    const pod = await makePod('picky', {}, { nodeSelector: { pool: 'new' } });
    await reaches(pod, condition({ reason: 'Unschedulable' }));
    await cluster.addNode('c', { pool: 'new' });
    await reaches(pod, READY);
  });
});

describe('the simulated provisioner', () => {
  const makeClaim = (name, storageClassName) =>
    make('v1', 'PersistentVolumeClaim', name, {
      spec: { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    });

  test.concurrent('binds a claim of the default class, and deletes its volume after it', async () => {
    const claim = await makeClaim('plain');
    await reaches(claim, { phase: 'Bound', capacity: { storage: '1Gi' } });
    await kube.delete(refOf(claim));
    await goes({ apiVersion: 'v1', kind: 'PersistentVolume', name: `pvc-${claim.metadata.uid}` });
  });

  test.concurrent('waits for the first consumer, if the class says so', async () => {
    const lazy = { provisioner: PROVISIONER, volumeBindingMode: 'WaitForFirstConsumer' };
    await make('storage.k8s.io/v1', 'StorageClass', 'lazy', lazy, { namespace: undefined });
    const claim = await makeClaim('lazy', 'lazy');
    await reaches(await makeClaim('after-lazy'), { phase: 'Bound' });
    await reaches(claim, { phase: 'Pending' });
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'lazy' } }];
    await reaches(await makePod('consumer', {}, { volumes }), READY);
    await reaches(claim, { phase: 'Bound' });
  });
});

describe('the control plane', () => {
  test('issues tokens to service accounts, and holds them to RBAC', async () => {
    const token = (await kubectl('create', 'token', 'default')).stdout.trim();
    await expect(kubectl(`--token=${token}`, 'get', 'secrets')).rejects.toThrow(/default:default" cannot list/);
  });

  test('keeps its objects and its nodes through a restart of the API server', async () => {
    const pod = await makePod('survivor', { [ANNOTATIONS.hold]: 'true' }, { nodeName: 'a' });
    await reaches(pod, { phase: 'Running' });
    await cluster.restartApiServer();
    await annotate(refOf(pod), { [ANNOTATIONS.hold]: null });
    await reaches(pod, READY);
    expect(complaints.filter((line) => !line.includes('Installing'))).toEqual([]);
  });
});
