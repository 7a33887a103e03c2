import { expect, test } from '@jest/globals';
import { stuckPodsOf } from '../../../src/engine/model/stateful-sets.js';
import { App, claim, deployment, inHome, onClaim, service, statefulSet, step } from './support.js';

const deleting = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } } };
const nodePort = (name, port) => service(name, { ports: [{ port: 80, nodePort: port }] });

test.each([
  ['a Deployment', deployment('it'), {}, {}, /"replace: true" on step app/],
  ['a Deployment, with replace', deployment('it'), {}, { replace: true }, /^$/],
  ['a protected one', deployment('it'), { protect: true }, { replace: true }, /protected/],
  ['a claim', claim('it'), {}, { replace: true }, /never replaced/],
  [
    'a StatefulSet that deletes its claims',
    statefulSet('it', deleting),
    {},
    { replace: true },
    /would delete its claims/,
  ],
])('an immutable change to %s', async (_, object, before, after, refusal) => {
  const app = new App();
  await app.deploy([step('app', [object], before)]);
  const immutable =
    object.kind === 'PersistentVolumeClaim'
      ? { accessModes: ['ReadWriteMany'] }
      : { selector: { matchLabels: { app: 'other' } } };
  const changed = { ...object, spec: { ...object.spec, ...immutable } };
  const decision = await app.decide([step('app', [changed], after)]);
  expect([decision.actions.it, decision.refusal]).toEqual(['replace', expect.stringMatching(refusal)]);
});

test.each([
  ['takes its name as another kind', deployment('db'), statefulSet('db'), true],
  ['takes its claim as another kind', deployment('old', onClaim('data')), statefulSet('new', onClaim('data')), true],
  ['has nothing of its', deployment('old'), statefulSet('new'), false],
  ['takes its node port', nodePort('old', 30001), nodePort('new', 30001), true],
  ['has another node port', nodePort('old', 30001), nodePort('new', 30002), false],
  ['is headless too', service('old', { clusterIP: 'None' }), service('new', { clusterIP: 'None' }), false],
])('an object makes way for a successor that %s: %#', async (_, old, successor, makesWay) => {
  const app = new App();
  await app.deploy([step('app', [old])]);
  expect(/takes the place of/.test((await app.decide([step('app', [successor])])).refusal)).toBe(makesWay);
  const { refusal, pruning } = await app.decide([step('app', [successor], { replace: true })]);
  expect([refusal, pruning[0].entry.makesWayFor]).toEqual(['', makesWay ? 'app' : undefined]);
});

test("a stranger's workload on the same claim is replaced only by the run that adopts it", async () => {
  const app = new App();
  const steps = [step('app', [statefulSet('db', onClaim('data'))], { replace: true, approval: true })];
  await app.create(inHome(deployment('db', onClaim('data'))));
  expect((await app.decide(steps, { options: { adopt: true } })).pruned).toEqual({ db: 'deleted' });
  await app.deploy(steps, { options: { adopt: true }, atApproval: () => 'cancelled' });
  expect((await app.decide(steps)).refusal).toMatch(/would share its claim/);
  expect((await app.decide(undefined, { verb: 'destroy' })).pruned).toEqual({});
});

const crashing = {
  containerStatuses: [{ name: 'main', restartCount: 3, state: { waiting: { reason: 'CrashLoopBackOff' } } }],
};
test.each([
  ['unready, of an abandoned revision', 'bad', {}, {}, true],
  ['ready, of an abandoned revision', 'bad', { conditions: [{ type: 'Ready', status: 'True' }] }, {}, false],
  ['unready, of the wanted revision', 'new', crashing, {}, false],
  ['starting, of the serving revision', 'old', {}, {}, false],
  ['crashing, of the serving revision', 'old', crashing, {}, true],
  ['under OnDelete', 'bad', {}, { type: 'OnDelete' }, false],
  ['below the partition', 'bad', {}, { rollingUpdate: { partition: 2 } }, false],
])('a pod that is %s blocks its StatefulSet: %#', (_, revision, status, updateStrategy, blocks) => {
  const set = {
    ...statefulSet('db', { metadata: { uid: 'set', generation: 3 }, spec: { updateStrategy } }),
    status: { observedGeneration: 3, currentRevision: 'old', updateRevision: 'new' },
  };
  const metadata = {
    name: 'db-1',
    labels: { 'controller-revision-hash': revision },
    ownerReferences: [{ uid: 'set' }],
  };
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { containers: [{ name: 'main' }] },
    status: { phase: 'Running', ...status },
  };
  const strangers = { ...pod, metadata: { ...metadata, ownerReferences: [] } };
  expect(stuckPodsOf(set, [pod, strangers])).toEqual(blocks ? [pod] : []);
});
