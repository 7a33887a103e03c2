import { PassThrough } from 'node:stream';
import { afterEach, expect, jest, test } from '@jest/globals';
import { Kube } from '../../../src/kube/kube.js';
import { refusal, startProxy } from '../../durability/proxy.js';
import { configMap, eventually, failureOf, kube as direct, ref, setPodRules, unique } from '../../support/index.js';

const opened = [];
afterEach(() => {
  jest.useRealTimers();
  for (const kube of opened.splice(0)) kube.close();
});

/** A namespace with ConfigMaps a and b. Only requests for ConfigMaps are intercepted. */
async function behind(intercept) {
  const namespace = unique();
  const add = (name) => direct.create(configMap(name, {}, { namespace, labels: { ours: 'true' } }));
  await setPodRules(namespace, []);
  await Promise.all(['a', 'b'].map(add));
  const { kubeconfig } = await startProxy((request, forward) =>
    request.path.includes('/configmaps') ? intercept(request, forward) : forward(),
  );
  const kube = Kube.connect({ kubeconfig });
  opened.push(kube);
  const selection = { ...ref('ConfigMap', namespace), labelSelector: 'ours' };
  const list = async () => (await kube.list(selection)).map(({ metadata }) => metadata.name);
  return { kube, namespace, add, list, watch: () => kube.watch(selection, () => undefined).watch };
}

const shows = (watch, names) =>
  eventually(() => expect([...watch.objects.values()].map(({ metadata }) => metadata.name)).toEqual(names));
const events = (...lines) => ({ statusCode: 200, text: lines.map((line) => `${JSON.stringify(line)}\n`).join('') });

test.each([
  ['list', ({ isWatch }) => !isWatch],
  ['watch', ({ isWatch }) => isWatch],
])('stays away for as long as a 429 on a %s asks', async (_verb, isRefused) => {
  const times = [];
  const { watch } = await behind((request, forward) =>
    isRefused(request) && times.push(Date.now()) === 1 ? refusal(429, { 'retry-after': '1' }) : forward(),
  );
  await shows(watch(), ['a', 'b']);
  await eventually(() => expect(times).toHaveLength(2));
  expect(times[1] - times[0]).toBeGreaterThan(990);
});

test('outlasts a 500, a reset and a reply that is cut short', async () => {
  const cut = { statusCode: 200, headers: { 'content-length': 100, connection: 'close' }, text: '{"items":[' };
  const faults = [refusal(500), undefined, cut];
  const { list } = await behind((_request, forward) => (faults.length > 0 ? faults.shift() : forward()));
  expect(await list()).toEqual(['a', 'b']);
});

test.each([404, 200])("does not take a gateway's page with %i for an answer", async (statusCode) => {
  const { kube, namespace } = await behind(() => ({ statusCode, text: '<html>no route</html>' }));
  expect(await failureOf(kube.get(ref('ConfigMap', namespace, 'a')))).toMatchObject({ isTransient: true });
});

test('reads every page, and lists in one piece when a continue token has expired', async () => {
  let hasExpired = false;
  const asked = [];
  const { list } = await behind(({ query }, forward) => {
    asked.push(query.has('continue') ? 'next' : query.get('limit') === '0' ? 'all' : 'first');
    if (hasExpired && query.has('continue')) return refusal(410);
    if (query.get('limit') !== '0') query.set('limit', '1');
    return forward();
  });
  expect(await list()).toEqual(['a', 'b']);
  expect(asked.splice(0).slice(0, 2)).toEqual(['first', 'next']);
  hasExpired = true;
  expect(await list()).toEqual(['a', 'b']);
  expect(asked).toEqual(['first', 'next', 'all']);
});

test('resumes a closed watch from its bookmark, and lists again after a 410 of either form', async () => {
  const bookmark = { type: 'BOOKMARK', object: { metadata: { resourceVersion: '7' } } };
  const replies = [events(bookmark), refusal(410), events({ type: 'ERROR', object: { code: 410 } })];
  const asked = [];
  const { watch, add } = await behind(({ isWatch, query }, forward) => {
    asked.push(isWatch ? query.get('resourceVersion') : 'list');
    return (isWatch && replies.shift()) || forward();
  });
  const copy = watch();
  const version = expect.stringMatching(/^\d+$/);
  await eventually(() => expect(asked).toEqual(['list', version, '7', 'list', version, 'list', version]));
  await add('c');
  await shows(copy, ['a', 'b', 'c']);
});

test('gives up on a watch that stays open and says nothing', async () => {
  let watches = 0;
  const { watch, add } = await behind(({ isWatch }, forward) =>
    isWatch && ++watches === 1 ? Object.assign(new PassThrough(), { statusCode: 200 }) : forward(),
  );
  jest.useFakeTimers({ advanceTimers: true, doNotFake: ['Date', 'nextTick', 'performance', 'queueMicrotask'] });
  const copy = watch();
  await eventually(() => expect(watches).toBe(1));
  await add('c');
  await shows(copy, ['a', 'b']);
  jest.advanceTimersByTime(23_000);
  await shows(copy, ['a', 'b', 'c']);
});
