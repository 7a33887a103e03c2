import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { refOf } from '../../../src/protocol/objects.js';
import {
  client,
  configMap,
  deployment,
  env,
  eventually,
  failureOf,
  kube,
  names,
  observe,
  plan,
  secret,
  service,
  setPodRules,
  step,
  stepIn,
  unique,
} from '../../support/index.js';
import { customKind, isGone } from '../readiness/support.js';

const widgetsIn = (group, namespace) => kube.list({ apiVersion: `${group}/v1`, kind: 'Widget', namespace });

test.concurrent('an object that is written before its CRD waits for it, however many do so at once', async () => {
  const namespace = unique();
  const kinds = Array.from({ length: 50 }, () => customKind());
  const steps = kinds.map(({ widget, definition }, index) => step(`s${index}`, [widget('a'), definition]));
  await client.deploy(plan(namespace, steps));
  for (const { group } of kinds) expect(await widgetsIn(group, namespace)).toHaveLength(1);
  await Promise.all(kinds.map(({ definition }) => kube.delete(refOf(definition))));
});

test.concurrent('a kind that returns under another plural is found again by the same worker', async () => {
  const namespace = unique();
  const first = customKind();
  await client.deploy(plan(namespace, [step('app', [first.definition, first.widget('a')])]));
  await kube.delete(refOf(first.definition));
  await isGone(refOf(first.definition));
  const second = customKind({ group: first.group, plural: 'gadgets' });
  await client.deploy(plan(namespace, [step('app', [second.definition, second.widget('a')])]));
  expect(await widgetsIn(first.group, namespace)).toHaveLength(1);
});

/** Sends the ConfigMaps of one namespace to a webhook, and refuses them if it cannot be reached. */
function webhookFor(namespace, clientConfig) {
  const webhook = {
    name: 'guard.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }],
    clientConfig,
  };
  const type = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
  return { ...type, metadata: { name: namespace }, webhooks: [webhook] };
}

const isGuarded = (namespace) =>
  eventually(() => failureOf(kube.create(configMap('probe', {}, { namespace }), { dryRun: true })));

test.concurrent('a webhook whose CA comes late is waited for, and its denial is final', async () => {
  const namespace = unique();
  // The sandbox's own certificate is good for any server on loopback.
  const [cert, key] = ['crt', 'key'].map((end) => readFileSync(join(dirname(env.KUBECONFIG), `apiserver.${end}`)));
  let denials = 0;
  const server = createServer({ cert, key }, async (request, response) => {
    const { request: review, ...envelope } = await json(request);
    const allowed = review.name !== 'forbidden';
    if (!allowed && !review.dryRun) denials++;
    const verdict = { uid: review.uid, allowed, status: { message: 'that name is not allowed' } };
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ ...envelope, response: verdict }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}/`;
  try {
    await setPodRules(namespace, []);
    await kube.apply(webhookFor(namespace, { url }));
    await isGuarded(namespace);
    const run = await client.startDeploy(plan(namespace, [step('app', [configMap('allowed')])]));
    await stepIn(run, 'app', 'running', /failed calling webhook.*certificate/);
    await kube.apply(webhookFor(namespace, { url, caBundle: cert.toString('base64') }));
    await run.result();
    expect(await names('ConfigMap', namespace)).toEqual(['allowed']);

    const { failure } = await failureOf(client.deploy(plan(namespace, [step('app', [configMap('forbidden')])])));
    expect(failure.cause).toMatch('that name is not allowed');
    expect(denials).toBe(1);
  } finally {
    await kube.delete(refOf(webhookFor(namespace, {})));
    server.close();
    server.closeAllConnections();
  }
});

test.concurrent('a webhook that never answers times the step out, with the cause', async () => {
  const namespace = unique();
  await setPodRules(namespace, []);
  const webhook = await kube.apply(webhookFor(namespace, { service: { namespace, name: 'absent' } }));
  await isGuarded(namespace);
  const { failure } = await failureOf(
    client.deploy(plan(namespace, [step('app', [configMap('a')], { timeout: '1s' })])),
  );
  await kube.delete(refOf(webhook));
  expect(failure.cause).toMatch(
    /^timed out after 1s: ConfigMap \S+\/a: .*failed calling webhook.*nothing answers in the sandbox/,
  );
});

test.concurrent('objects given in the worst order are applied in the right one', async () => {
  const [namespace, other] = [unique(), unique()];
  const inOther = (object) => ({ ...object, metadata: { ...object.metadata, namespace: other } });
  const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'guard' } };
  const observer = await observe(other, ['Deployment', 'Secret', 'ServiceAccount']);
  const guard = deployment('guard', { pod: { serviceAccountName: 'guard' }, sim: { 'ready-after': '500ms' } });
  const webhook = webhookFor(unique(), { service: { namespace: other, name: 'guard' } });
  const objects = [guard, service('guard'), secret('keys', { a: 'b' }), account].map(inOther);
  const theNamespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: other } };
  await client.deploy(plan(namespace, [step('app', [webhook, ...objects, theNamespace])]));

  const events = await observer.events();
  const versionOf = (object) => Number(object.metadata.resourceVersion);
  const first = (matches) => versionOf(events.find(matches).object);
  const created = first(({ kind }) => kind === 'Deployment');
  expect(first(({ name }) => name === 'keys')).toBeLessThan(created);
  expect(first(({ kind, name }) => kind === 'ServiceAccount' && name === 'guard')).toBeLessThan(created);
  expect(first(({ object }) => object.status?.availableReplicas)).toBeLessThan(
    versionOf(await kube.get(refOf(webhook))),
  );
  await kube.delete(refOf(webhook));
});
