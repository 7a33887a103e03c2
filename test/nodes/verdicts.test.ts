import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from '@jest/globals';
import { refOf } from '../../src/protocol/objects.js';
import { currentPodsOf, readinessOf, troubleOf } from '../../src/readiness/index.js';
import { ANNOTATIONS } from '../../src/sandbox/index.js';
import { eventually } from '../support/index.js';
import { real, simulated } from './clusters.js';
import { deployment, RULES, SCENARIOS } from './scenarios.js';
import { POD } from './support.js';

const namespace = 'verdicts';
const NAMESPACE = {
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: namespace, annotations: { [ANNOTATIONS.pods]: JSON.stringify(RULES) } },
};

beforeAll(async () => {
  for (const { kube } of [real, simulated]) {
    await kube.create(NAMESPACE);
    await kube.create({ ...deployment('files'), metadata: { name: 'files', namespace } });
  }
});

/** What a deploy would say of an object, less what cannot be alike: names, counts and a registry's own words. */
async function reportOn({ kube }, ref) {
  const [object, pods, replicaSets, events] = await Promise.all([
    kube.get(ref),
    kube.list({ ...POD, namespace, labelSelector: `app=${ref.name}` }),
    kube.list({ apiVersion: 'apps/v1', kind: 'ReplicaSet', namespace, labelSelector: `app=${ref.name}` }),
    kube.list({ apiVersion: 'v1', kind: 'Event', namespace, fieldSelector: 'type=Warning' }),
  ]);
  const { state, message } = readinessOf(object);
  const verdict = `${state}: ${message}`;
  const [pod] = currentPodsOf(object, { pods, replicaSets });
  const trouble = pod && troubleOf(pod, events);
  if (!trouble) return { verdict };

  const { severity, container, previous, exitCode } = trouble;
  const words = trouble.message
    .replace(trouble.pod, 'POD')
    .replace(/\d+ restarts?/, 'N restarts')
    .replace(new RegExp(`"${pod.spec.containers[0].image}".*`), '"IMAGE"');
  const logs = exitCode && (await kube.logs(refOf(pod), { container, previous, tailLines: 10 }));
  return { verdict, trouble: `${severity}: ${words}`, logs };
}

test.concurrent.each(SCENARIOS.map(([object, expected]) => [object.metadata.name, object, expected]))(
  'real and simulated nodes agree on: %s',
  async (name, object, expected) => {
    const placed = { ...object, metadata: { name, namespace } };
    await Promise.all([real.kube.create(placed), simulated.kube.create(placed)]);
    await eventually(async () => {
      // At full speed, so many scenarios' polling would hold up the kubelets.
      await sleep(1000);
      const reports = {
        real: await reportOn(real, refOf(placed)),
        simulated: await reportOn(simulated, refOf(placed)),
      };
      expect(reports).toEqual({ real: expected, simulated: expected });
    });
  },
);

// Not concurrent: jest refuses the import that exec makes once any concurrent test has ended.
test.each(['/curvebs/conf/etcd.conf', '/curvebs/conf/absent.conf', '/curvebs/conf'])(
  'real and simulated nodes agree on: cat %s',
  async (path) => {
    const read = async ({ kube }) => {
      const pod = await eventually(async () => {
        const [found] = await kube.list({ ...POD, namespace, labelSelector: 'app=files' });
        expect(found?.status.phase).toBe('Running');
        return found;
      });
      const { stdout, ...rest } = await kube.exec(refOf(pod), 'main', ['cat', '--', path]);
      return { stdout: stdout.toString(), ...rest };
    };
    expect(await read(simulated)).toEqual(await read(real));
  },
);
