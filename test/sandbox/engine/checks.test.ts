import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Daemon } from '../../../src/sandbox/daemon.js';
import { freePort } from '../../../src/sandbox/ports.js';
import { findTool } from '../../../src/sandbox/tools/find.js';
import { workerBehind } from '../../durability/crew.js';
import {
  client,
  clientOf,
  configMap,
  eventually,
  failureOf,
  folderWith,
  get,
  launchWorker,
  names,
  plan,
  secret,
  service,
  step,
  unique,
} from '../../support/index.js';

const METRICS = 'errors{pod="a"} 0\nerrors{pod="b"} 0.25\nratio NaN\n';
const routes = new Map([['/metrics', () => [200, METRICS]]]);
const server = createServer(async (request, response) => {
  const [status, body, headers] = (await routes.get(request.url)?.(request)) ?? [404];
  response.writeHead(status, headers).end(body);
});
let site, prometheusUrl, prometheus, allowed, checking;

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const [host, listen] = [`127.0.0.1:${server.address().port}`, `127.0.0.1:${await freePort()}`];
  [site, prometheusUrl] = [`http://${host}`, `http://${listen}`];
  const scrape = { job_name: 'shop', scrape_interval: '200ms', static_configs: [{ targets: [host] }] };
  const folder = folderWith({ 'config.yaml': { scrape_configs: [scrape] } });
  const flags = [`--config.file=${join(folder, 'config.yaml')}`, `--web.listen-address=${listen}`];
  prometheus = new Daemon(await findTool('prometheus'), flags, { cwd: folder });
  allowed = ['--allow-url', `${site}/app`, '--allow-url', prometheusUrl];
  checking = clientOf({ taskQueue: (await launchWorker({ args: allowed })).taskQueue });
}, 300_000);

afterAll(async () => {
  server.close().closeAllConnections();
  await prometheus?.stop();
});

function route(answer) {
  const path = `/app/${unique()}`;
  routes.set(path, answer);
  return site + path;
}
const checked = (namespace, check, objects = []) =>
  plan(namespace, [step('verify', objects, { checks: [{ name: 'probe', ...check }] })]);

test.concurrent.each([
  ['errors{pod="a"}', undefined],
  ['errors', /failed: value < 0.01 is false for value 0.25 at .*"pod":"b".* \(1 of 2 series\)/],
  ['ratio', /no data: value NaN/],
  ['misspelt', /no data: the query gave no series/],
  ['errors{', /failed: .*parse error/],
])('a real Prometheus is asked for %s', async (query, cause) => {
  await prometheus.until(async () =>
    (await (await fetch(`${prometheusUrl}/api/v1/query?query=ratio`)).text()).includes('NaN'),
  );
  const deploying = checking.deploy(
    checked(unique(), { prometheus: { url: prometheusUrl, query }, pass: 'value < 0.01' }),
  );
  if (cause) expect((await failureOf(deploying)).failure.cause).toMatch(cause);
  else expect(await deploying).toMatchObject({ revision: 1 });
});

test.concurrent('a failed check sees the helper and nothing pruned, hides its token, and rolls back', async () => {
  const namespace = unique();
  const seen = [];
  const url = route(async ({ headers }) => {
    const { data } = await get('ConfigMap', namespace, 'web');
    seen.push([headers.authorization, await names('ConfigMap', namespace)]);
    return [data.version === '1' ? 200 : 500, `version ${data.version} for ${headers.authorization}`];
  });
  const http = { url, bearerToken: { secretKeyRef: { name: 'token', key: 'token' } } };
  const version = (version, more) =>
    plan(namespace, [
      step('web', [configMap('web', { version }), secret('token', { token: 'open-sesame\n' }), ...more]),
      step('load', [configMap('load')], { temporary: true }),
      step('verify', [], { needs: ['web', 'load'], checks: [{ name: 'home', http, pass: 'status == 200' }] }),
    ]);
  await checking.deploy(version('1', [configMap('old')]));
  expect(await checking.deploy(version('1', [configMap('old')]))).toMatchObject({ changed: false });
  const { failure } = await failureOf(checking.deploy(version('2', []), { rollbackOnFailure: true }));
  expect(failure).toMatchObject({
    step: 'verify',
    cause: 'check home: failed: status == 200 is false for status 500, body version 2 for Bearer ***',
    rollback: 'Rolled back, as revision 3.',
  });
  expect(seen).toEqual(Array(2).fill(['Bearer open-sesame', ['load', 'old', 'web']]));
  expect(await names('ConfigMap', namespace)).toEqual(['old', 'web']);
});

test.concurrent("a period outlasts the step's timeout", async () => {
  let asked = 0;
  const check = { http: { url: route(() => (asked++, [200])) }, for: '2s', every: '500ms' };
  await checking.deploy(checked(unique(), check, [configMap('web')]), { timeout: '1s' });
  expect(asked).toBeGreaterThanOrEqual(5);
});

test.concurrent('a killed worker forgets no failure, and its absence counts for nothing', async () => {
  const worker = await launchWorker({ args: allowed });
  let asked = 0;
  const url = route(async () => {
    if (++asked === 3) await worker.kill();
    return [asked === 1 || asked === 6 ? 500 : 200];
  });
  const resource = checked(unique(), { http: { url }, for: '1s', every: '200ms', maxFailures: 1 });
  const run = await clientOf({ taskQueue: worker.taskQueue }).startDeploy(resource);
  await eventually(() => expect(asked).toBe(3));
  await launchWorker({ taskQueue: worker.taskQueue, args: allowed });
  expect((await failureOf(run.result())).failure.cause).toMatch(/status 500 \(2 of 5 measurements failed, 1 may\)/);
});

test.concurrent('a URL outside --allow-url is refused before any change, and so is a redirect to one', async () => {
  let wasAsked = false;
  routes.set('/private', () => ((wasAsked = true), [200]));
  const namespace = unique();
  const refusal = await failureOf(checking.deploy(checked(namespace, { http: { url: `${site}/private` } })));
  expect(refusal).toMatchObject({ name: 'InvalidInput', message: expect.stringContaining('--allow-url') });
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();

  const url = route(() => [302, '', { location: '/private' }]);
  const { failure } = await failureOf(checking.deploy(checked(namespace, { http: { url }, onUnreachable: 'pass' })));
  expect(failure.cause).toContain('it redirects, and the worker may not fetch');
  expect(wasAsked).toBe(false);
});

test.concurrent("the API server's own answer for a Service without endpoints is not judged", async () => {
  const check = { http: { service: 'web', port: 80 }, pass: 'status != 500' };
  const { failure } = await failureOf(client.deploy(checked(unique(), check, [service('web')])));
  expect(failure.cause).toMatch(/^check probe: unreachable: no endpoints available/);
});

test.concurrent("a Service's path stays within its proxy", async () => {
  const asked = [];
  const { taskQueue } = await workerBehind((request, forward) => {
    if (!request.path.includes('/proxy')) return forward();
    asked.push(`${request.path}?${request.query}`);
    return { statusCode: 418, headers: {}, text: 'tea' };
  });
  const namespace = unique();
  const check = { http: { service: 'web', port: 80, path: '/../../pot?of=tea' }, pass: 'status == 418' };
  await clientOf({ taskQueue }).deploy(checked(namespace, check));
  expect(asked).toEqual([`/api/v1/namespaces/${namespace}/services/http:web:80/proxy/pot?of=tea`]);
});

test.concurrent("the API server's own throttling is no measurement, and the Service's is", async () => {
  const answers = ['Too many requests, please try again later.\n', 'slow down'];
  const { taskQueue } = await workerBehind((request, forward) =>
    request.path.includes('/proxy') ? { statusCode: 429, headers: {}, text: answers.shift() } : forward(),
  );
  const { failure } = await failureOf(
    clientOf({ taskQueue }).deploy(checked(unique(), { http: { service: 'web', port: 80 } })),
  );
  expect(failure.cause).toMatch(/status 429, body slow down$/);
});

test.concurrent('a Host header is sent', async () => {
  const url = route(({ headers }) => [headers.host === 'shop.example.com' ? 503 : 200]);
  const { failure } = await failureOf(
    checking.deploy(checked(unique(), { http: { url, headers: { Host: 'shop.example.com' } } })),
  );
  expect(failure.cause).toContain('status 503');
});

test.concurrent('a query is first asked when its range holds only the new version', async () => {
  const namespace = unique();
  const check = { prometheus: { url: prometheusUrl, query: 'count_over_time(vector(1)[3s:1s])' }, pass: 'value > 0' };
  await checking.deploy(checked(namespace, check));
  const [{ startedAt, endedAt }] = await client.history({ name: 'app', namespace });
  expect(Date.parse(endedAt) - Date.parse(startedAt)).toBeGreaterThanOrEqual(3000);
});
