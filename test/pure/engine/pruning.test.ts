import { expect, test } from '@jest/globals';
import { refOf } from '../../../src/protocol/objects.js';
import { PARTS } from '../../model/operations.js';
import { App, claim, configMap, deployment, inHome, job, namespace, onClaim, statefulSet, step } from './support.js';

const everything = { alsoDelete: ['claims', 'volumes', 'namespaces', 'crds'] };
const rest = [step('rest', [configMap('rest')])];
const volume = {
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name: 'it' },
  spec: { claimRef: { namespace: 'home' } },
};
const confirming = configMap('it', {}, { annotations: { 'argocd.argoproj.io/sync-options': 'Prune=confirm' } });
const definition = { ...PARTS.definition('home'), metadata: { name: 'it' } };
const db = (spec = {}) => statefulSet('db', { spec: { volumeClaimTemplates: [claim('data')], ...spec } });
const pod = (metadata = {}, status = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'pod', ...metadata },
  spec: onClaim('it').pod,
  status,
});
const cronJob = {
  apiVersion: 'batch/v1',
  kind: 'CronJob',
  metadata: { name: 'backup' },
  spec: { jobTemplate: job('x', onClaim('it')) },
};

async function fateOf(object, strangers, { fault, ...request }) {
  const app = new App();
  await app.deploy([...rest, step('app', [object])]);
  for (const each of strangers) await app.create(inHome(each));
  if (fault) app.server.fault = fault;
  return (await app.decide(rest, request)).pruned.it;
}

test.each([
  ['a ConfigMap', configMap('it'), {}, /^deleted/],
  ['an object that asks for confirmation', confirming, {}, /--yes deletes it/],
  ['the same, confirmed', confirming, { allowMassPrune: true }, /^deleted/],
  [
    'an annotated object',
    configMap('it', {}, { annotations: { 'helm.sh/resource-policy': 'keep' } }),
    everything,
    /annotation/,
  ],
  ['a claim', claim('it'), {}, /--delete claims/],
  ['a claim, on request', claim('it'), { alsoDelete: ['claims'] }, /^deleted/],
  ['a volume, when claims are asked for', volume, { alsoDelete: ['claims'] }, /--delete volumes/],
  ['a Namespace that we created, on request', namespace('it'), everything, /^deleted/],
  ['a CRD, on request', definition, everything, /^deleted/],
])('pruning %s', async (_, object, options, fate) => expect(await fateOf(object, [], { options })).toMatch(fate));

test.each([
  ['a Deployment with no pods', claim('it'), deployment('theirs', onClaim('it')), /Deployment home\/theirs stays/],
  ['a CronJob', claim('it'), cronJob, /CronJob home\/backup stays/],
  ['a running pod', claim('it'), pod(), /Pod home\/pod stays/],
  ['a finished pod', claim('it'), pod({}, { phase: 'Succeeded' }), /^deleted/],
  ['a pod that is being deleted', claim('it'), pod({ deletionTimestamp: 'now' }), /^deleted/],
  ['a bound claim', volume, claim('theirs', { volumeName: 'it' }), /theirs stays/],
  ['a custom resource', definition, PARTS.thing('home'), /Thing home\/thing stays/],
  ['a ConfigMap', namespace('it'), configMap('theirs', {}, { namespace: 'it' }), /it\/theirs stays/],
  ["the cluster's CA", namespace('it'), configMap('kube-root-ca.crt', {}, { namespace: 'it' }), /^deleted/],
])('what holds data, when a stranger has %s on it', async (_, object, stranger, fate) =>
  expect(await fateOf(object, [stranger], { options: everything })).toMatch(fate),
);

test('what holds data stays if its users cannot be listed', async () => {
  const fault = ({ path }) => path.endsWith('/pods') && 403;
  expect(await fateOf(claim('it'), [], { options: everything, fault })).toMatch(/cannot tell.*forbidden/);
});

test('a Namespace that was there before the release stays', async () => {
  const app = new App();
  await app.create(namespace('it'));
  await app.deploy([...rest, step('app', [namespace('it')])], { options: { adopt: true } });
  expect((await app.decide(rest, { options: everything })).pruned.it).toMatch(/did not create/);
});

test.each([
  ['data-db-0', undefined, 'deleted'],
  [
    'data-db-1',
    {
      labels: { app: 'db' },
      managedFields: [{ manager: 'kube-controller-manager', fieldsV1: { 'f:spec': { 'f:accessModes': {} } } }],
    },
    'deleted',
  ],
  ['data-db-1', { labels: { app: 'db' } }, undefined],
  ['data-db-20240101', { labels: { app: 'db' } }, undefined],
  ['data-db-00', { labels: { app: 'db' } }, undefined],
  ['data-db-1', {}, undefined],
])('the claim %s with %j, beside a StatefulSet of one replica that goes: %s', async (name, metadata, fate) => {
  const app = new App();
  await app.deploy([...rest, step('db', [db()])]);
  if (metadata) await app.create(inHome(claim(name), metadata));
  expect((await app.decide(rest, { options: everything })).pruned[name]).toBe(fate);
});

test("a claim that another release left is not a new StatefulSet's to delete", async () => {
  const app = new App();
  await app.deploy([step('db', [db()])], { name: 'other' });
  await app.run('destroy', 'other');
  await app.deploy([...rest, step('db', [db()])]);
  expect((await app.decide(rest, { options: everything })).pruned).toEqual({ db: 'deleted' });
});

test('a StatefulSet that would take its claims with it needs consent, and stays while a stranger mounts one', async () => {
  const app = new App();
  await app.deploy([...rest, step('db', [db({ persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } })])]);
  for (const verb of ['deploy', 'destroy'])
    expect((await app.decide(verb === 'deploy' ? rest : undefined, { verb })).refusal).toMatch(
      /would delete .*data-db-0; .* --delete claims/,
    );
  expect(await app.decide(rest, { options: everything })).toMatchObject({ refusal: '', pruned: { db: 'deleted' } });
  await app.create(inHome(deployment('theirs', onClaim('data-db-0'))));
  expect((await app.decide(rest)).pruned.db).toMatch(/theirs stays/);
});

test('an object stays if the garbage collector would take one of ours with it', async () => {
  const app = new App();
  await app.deploy([...rest, step('app', [configMap('it')])]);
  const { metadata } = app.find('rest');
  await app.edit(app.find('rest'), {
    metadata: { ...metadata, ownerReferences: [{ uid: app.find('it').metadata.uid }] },
  });
  expect((await app.decide(rest)).pruned.it).toMatch(/rest stays/);
});

test('deleting the namespace lists the strangers in it first', async () => {
  const app = new App();
  await app.deploy(rest);
  await app.create(inHome(configMap('theirs')));
  const { strangers, warned } = await app.decide(undefined, { verb: 'destroy', options: { deleteNamespace: true } });
  expect([strangers.map(({ metadata }) => metadata.name), warned]).toEqual([
    ['theirs'],
    expect.stringContaining('home/theirs'),
  ]);
});

test.each([
  [namespace('it'), configMap('lasting', {}, { namespace: 'it' })],
  [claim('it'), deployment('lasting', onClaim('it'))],
  [definition, PARTS.thing('home')],
])('a helper may not hold what lasts (%#)', async (helper, lasting) => {
  const steps = [step('helper', [helper], { temporary: true }), step('app', [lasting])];
  expect((await new App().decide(steps)).refusal).toMatch(/would be deleted with this temporary step/);
});

const others = { 'falsework.dev/release': 'other', 'falsework.dev/release-namespace': 'home' };
test.each([
  ["another release's object", configMap('theirs'), { labels: others }, {}, /theirs must stay/],
  ['a claim that someone tied to it', claim('theirs'), {}, {}, /theirs must stay/],
  [
    'a claim to be kept',
    claim('theirs'),
    { annotations: { 'falsework.dev/keep': 'true' } },
    { controller: true },
    /must stay/,
  ],
  ["its controller's claim", claim('theirs'), {}, { controller: true }, /pass --delete claims/],
  ["its controller's ConfigMap", configMap('theirs'), {}, { controller: true }, /^deleted/],
])('an object that owns %s', async (_, dependant, metadata, reference, fate) => {
  const app = new App();
  await app.deploy([...rest, step('app', [configMap('it')])]);
  await app.create(
    inHome(dependant, { ...metadata, ownerReferences: [{ uid: app.find('it').metadata.uid, ...reference }] }),
  );
  expect((await app.decide(rest)).pruned.it).toMatch(fate);
});

test("a StatefulSet that would take a stranger's claim with it stays, and may not be a helper", async () => {
  const app = new App();
  const deleting = db({ persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } });
  await app.create(inHome(claim('data-db-0'), { labels: { app: 'db' } }));
  expect((await app.decide([step('db', [deleting], { temporary: true })])).refusal).toMatch(/holds data/);
  await app.deploy([...rest, step('db', [deleting])]);
  expect((await app.decide(rest)).pruned.db).toMatch(/data-db-0 must stay/);
});

test.each([
  ['nobody has agreed', {}, {}, /deletes .*data-db-1.*--delete claims/],
  ['claims may go', {}, everything, /^$/],
  ['a claim is to be kept', { 'falsework.dev/keep': 'true' }, everything, /set that policy to Retain/],
])('a scale-down that deletes claims, when %s', async (_, annotations, options, refusal) => {
  const app = new App();
  const sized = (replicas) => [
    step('db', [db({ replicas, persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } })]),
  ];
  await app.deploy(sized(2));

  await app.edit(app.find('data-db-1'), { metadata: { annotations } });
  const decision = await app.decide(sized(1), { options });
  expect([decision.refusal, decision.refusal + decision.warned]).toEqual([
    expect.stringMatching(refusal),
    expect.stringContaining('whenScaled'),
  ]);
});

test.each([
  ['itself', ['PersistentVolumeClaim'], /would delete PersistentVolumeClaim home\/owned-0/],
  [
    'through another object',
    ['ConfigMap', 'PersistentVolumeClaim'],
    /would delete PersistentVolumeClaim home\/owned-1/,
  ],
  ['through a pod, as an ephemeral volume', ['Pod', 'PersistentVolumeClaim'], /^$/],
])('pruning an object that controls a claim %s', async (_, kinds, refusal) => {
  const app = new App();
  await app.deploy(rest);
  await app.deploy([...rest, step('app', [configMap('it')])]);
  let owner = app.find('it');
  for (const [at, kind] of kinds.entries()) {
    const ownerReferences = [{ ...refOf(owner), uid: owner.metadata.uid, controller: true }];
    await app.create(inHome({ apiVersion: 'v1', kind, metadata: { name: `owned-${at}`, ownerReferences } }));
    owner = app.find(`owned-${at}`);
  }
  expect((await app.decide(rest)).refusal).toMatch(refusal);
  expect(await app.decide(rest, { options: everything })).toMatchObject({ refusal: '', pruned: { it: 'deleted' } });
  expect(await app.decide(undefined, { verb: 'rollback' })).toMatchObject({
    refusal: '',
    pruned: { it: kinds[0] === 'Pod' ? 'deleted' : expect.stringMatching(refusal) },
  });
});
