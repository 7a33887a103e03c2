import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { workerBehind } from '../../durability/crew.js';
import { curve } from '../../durability/life.js';
import { kubeconfigOf, refusal, startProxy } from '../../durability/proxy.js';
import { stateOf } from '../../durability/state.js';
import {
  client,
  configMap,
  deployment,
  eventually,
  folderWith,
  get,
  kube,
  launchWorker,
  plan,
  ref,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import { clientOn, expectTidy, heldPlan, waitingFor, workflowOf } from './support.js';

const FAULTS = {
  throttled: () => refusal(429),
  broken: () => refusal(500),
  unauthorized: () => refusal(401),
  reset: () => undefined,
  'reset after the commit': async (forward) => void (await forward()).destroy(),
  'broken after the commit': async (forward) => ((await forward()).destroy(), refusal(504)),
};

test.concurrent('a Curve deploy ends the same when one request in four fails', async () => {
  const lots = fc.sample(fc.noBias(fc.nat(23)), { seed: 1, numRuns: 1000 });
  const met = new Set();
  let [isHostile, requests] = [false, 0];
  const { taskQueue } = await workerBehind(({ path }, forward) => {
    const fault = isHostile && !path.endsWith('/exec') && Object.keys(FAULTS)[lots[requests++ % lots.length]];
    return fault ? (met.add(fault), FAULTS[fault](forward)) : forward();
  });
  isHostile = true;
  const [calm, hostile] = [unique('life'), unique('life')];
  await Promise.all([client.deploy(curve(calm)), clientOn(taskQueue).deploy(curve(hostile))]);
  expect(await stateOf(hostile)).toEqual(await stateOf(calm));
  expect(met).toEqual(new Set(Object.keys(FAULTS)));
});

test.concurrent('a wait outlasts a token that expires, and history holds neither token', async () => {
  let [valid, refusals] = ['first-token', 0];
  const proxy = await startProxy((request, forward) => {
    if (request.headers.authorization !== `Bearer ${valid}`) return (refusals++, refusal(401));
    request.headers.authorization = `Bearer ${proxy.token}`;
    return forward();
  });
  const folder = folderWith({ kubeconfig: kubeconfigOf(proxy.cluster, { tokenFile: 'token' }), token: valid });
  const { taskQueue } = await launchWorker({ env: { KUBECONFIG: join(folder, 'kubeconfig') } });
  const { namespace, input, lift } = await heldPlan();
  const run = await clientOn(taskQueue).startDeploy(input);
  await waitingFor(run, 'web');
  valid = 'second-token';
  await lift();
  await eventually(() => expect(refusals).toBeGreaterThan(8));
  writeFileSync(join(folder, 'token'), valid);

  await run.result();
  await expectTidy(namespace, 'succeeded');
  const { events } = await workflowOf(run).fetchHistory();
  const history = events.map((event) => Buffer.from(event.constructor.encode(event).finish())).join();
  expect(history).toContain(namespace);
  expect(history).not.toMatch(/(first|second)-token/);
});

test.concurrent('a capture outlasts the deletion of its pod, and a dropped connection', async () => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^sync', files: { '/app.conf': 'whole' } }]);
  const asked = [];
  const { taskQueue } = await workerBehind(async ({ path, socket }, forward) => {
    const [, pod] = /pods\/(.*)\/exec$/.exec(path) ?? [];
    if (pod && asked.push(pod) === 1) await kube.delete(ref('Pod', namespace, pod), { gracePeriodSeconds: 0 });
    return pod && asked.length === 2 ? void socket.destroy() : forward();
  });
  const conf = configMap('conf', { conf: { captured: { step: 'sync', path: '/app.conf' } } });
  await clientOn(taskQueue).deploy(
    plan(namespace, [
      step('sync', [deployment('sync')], { temporary: true, capture: { from: 'sync', paths: ['/app.conf'] } }),
      step('config', [conf], { needs: ['sync'] }),
    ]),
  );
  expect((await get('ConfigMap', namespace, 'conf')).data).toEqual({ conf: 'whole' });
  expect(asked.length).toBeGreaterThan(2);
  expect(asked.at(-1)).not.toBe(asked[0]);
});
