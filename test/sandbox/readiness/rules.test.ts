import { expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  failureOf,
  get,
  kube,
  names,
  plan,
  setPodRules,
  step,
  stepIn,
  unique,
} from '../../support/index.js';
import { customKind } from './support.js';

test.concurrent("a step's own rule judges a custom resource, and only by the status of its latest spec", async () => {
  const namespace = unique();
  const { definition, widget, setStatus } = customKind();
  const readiness = [{ kind: 'Widget', ready: 'self.status.phase == "Up"', failed: 'self.status.phase == "Down"' }];
  const outputs = {
    port: { from: { apiVersion: widget('db').apiVersion, kind: 'Widget', name: 'db' }, value: 'self.status.port + 1' },
  };
  const start = (size) =>
    client.startDeploy(plan(namespace, [step('db', [definition, widget('db', { size })], { readiness })], { outputs }));

  const first = await start(1);
  await stepIn(first, 'db', 'running', /Widget db: .* has no value yet/);
  await setStatus(namespace, 'db', { observedGeneration: 1, phase: 'Down' });
  expect((await failureOf(first.result())).failure.cause).toBe('`self.status.phase == "Down"` is true');

  const second = await start(2);
  await stepIn(second, 'db', 'running', /not yet seen generation 2/);
  await setStatus(namespace, 'db', { observedGeneration: 2, phase: 'Up', port: 80 });
  expect((await second.result()).outputs).toEqual({ port: 81 });

  const third = await start(3);
  await stepIn(third, 'db', 'running', /not yet seen generation 3/);
  await setStatus(namespace, 'db', { observedGeneration: 3 });
  await third.result();
});

test.concurrent('an expression that is not CEL is refused before any write', async () => {
  const namespace = unique();
  const readiness = [{ ready: 'self.status.phase = "Up"' }];
  const error = await failureOf(client.deploy(plan(namespace, [step('db', [configMap('db')], { readiness })])));
  expect(error.message).toMatch('spec.steps[0].readiness[0].ready: is not valid CEL');
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();
});

test.concurrent('a step that does not wait lets the next one start', async () => {
  const namespace = unique();
  const steps = [
    step('slow', [deployment('slow', { sim: { hold: 'true' } })], { wait: false }),
    step('next', [configMap('next')], { needs: ['slow'] }),
  ];
  await client.deploy(plan(namespace, steps));
  expect(await names('ConfigMap', namespace)).toEqual(['next']);
  expect(await client.deploy(plan(namespace, steps))).toMatchObject({ changed: false });
});

test.concurrent("a step waits for someone else's objects, of a kind not yet served too, before it writes", async () => {
  const [namespace, theirs] = [unique(), unique()];
  const { definition, widget, setStatus } = customKind();
  await setPodRules(theirs, []);
  const waitFor = [
    { apiVersion: 'v1', kind: 'ConfigMap', name: 'licence', namespace: theirs },
    { apiVersion: widget('db').apiVersion, kind: 'Widget', name: 'db', namespace: theirs, ready: 'self.status.open' },
  ];
  const run = await client.startDeploy(plan(namespace, [step('web', [configMap('web')], { waitFor })]));
  await stepIn(run, 'web', 'running', /ConfigMap licence: does not exist yet/);
  await kube.create(configMap('licence', {}, { namespace: theirs }));
  await client.deploy(plan(theirs, [step('db', [definition, widget('db')])]));
  await stepIn(run, 'web', 'running', /Widget db: `self.status.open`/);
  expect(await names('ConfigMap', namespace)).toEqual([]);
  await setStatus(theirs, 'db', { open: true });
  await run.result();
  expect(await names('ConfigMap', namespace)).toEqual(['web']);
});
