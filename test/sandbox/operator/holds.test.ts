import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  folderWith,
  get,
  launch,
  plan,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { admit, annotate, apply, installOurs, launchOperator, reaches, saying } from './support.js';

const INTERVAL_MS = 2000;
const namespaces = Object.fromEntries(['manual', 'automatic', 'chart'].map((key) => [key, unique(key)]));
const folder = folderWith(chartOf({ 'templates/a.yaml': configMap('conf', { value: '{{ .Values.value }}' }) }));
const server = createServer(({ url }, response) =>
  response.end(readFileSync(join(folder, url.replace('/charts/', '')))),
);
let repository;

beforeAll(async () => {
  await useOwnPrograms();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  repository = `http://127.0.0.1:${server.address().port}/charts`;
  for (const args of [
    ['package', 'chart'],
    ['repo', 'index', '.'],
  ])
    await launch('helm', args, { cwd: folder }).ended;
  await installOurs('Plan');
  await Promise.all(Object.values(namespaces).map((each) => admit(each)));
  await launchOperator(namespaces, [`--interval=${INTERVAL_MS}ms`, '--retry-after=1s', '--allow-url', repository]);
});
afterAll(() => server.close().closeAllConnections());

const valueIn = async (namespace) => (await get('ConfigMap', namespace, 'conf')).data.value;
const outlastInterval = () => sleep(3 * INTERVAL_MS);

test.concurrent('a rollback or a deploy by hand holds, until the resource is resumed or changed', async () => {
  const namespace = namespaces.manual;
  const version = (value) => plan(namespace, [step('app', [configMap('conf', { value })])]);
  await reaches(await apply(version('1')), 'Ready', { revision: 1 });
  const resource = await apply(version('2'));
  await reaches(resource, 'Ready', { revision: 2 });

  const { warnings } = await client.rollback({ name: 'app', namespace }, { ifBusy: 'wait' });
  expect(warnings).toEqual([{ message: expect.stringContaining('the operator manages this release') }]);
  await outlastInterval();
  await reaches(resource, 'Held', saying('revision 3 is a rollback to 1'));
  expect(await valueIn(namespace)).toBe('1');
  await annotate(resource, 'resume', 'now');
  await reaches(resource, 'Ready', { revision: 4 });

  await client.deploy(version('hotfix'), { ifBusy: 'wait' });
  await outlastInterval();
  await reaches(resource, 'Held', saying('revision 5 is a deploy'));
  await apply(version('hotfix'));
  await reaches(resource, 'Ready', { revision: 5 });
});

test.concurrent('it rolls back on failure, and does not try that spec again', async () => {
  const namespace = namespaces.automatic;
  await setPodRules(namespace, [{ match: '^web', image: ':2$', fail: 'crash' }]);
  const version = (tag) =>
    plan(namespace, [step('web', [deployment('web', { image: `app:${tag}` })], { grace: '0s' })]);
  const resource = await apply(version(1));
  await annotate(resource, 'rollback-on-failure', 'true');
  await reaches(resource, 'Ready');
  await apply(version(2));
  await reaches(resource, 'Failed', saying('Held, since it was rolled back'));
  await outlastInterval();
  const history = await client.history({ name: 'app', namespace });
  expect(history.slice(-2)).toMatchObject([
    { outcome: 'failed' },
    { outcome: 'succeeded', rollbackTo: expect.any(Number) },
  ]);
  expect(history.filter(({ outcome }) => outcome === 'failed')).toHaveLength(1);
});

test.concurrent('it fetches a chart from an allowed repository, and from nowhere else', async () => {
  const namespace = namespaces.chart;
  const applied = (chart) => apply(plan(namespace, [{ name: 'web', chart: { ...chart, values: { value: 'given' } } }]));
  await reaches(await applied({ name: join(folder, 'chart') }), 'Failed', saying('the operator reads no files'));
  await reaches(await applied({ name: 'web', repository: `${repository}-other` }), 'Failed', saying('--allow-url'));
  await reaches(await applied({ name: 'web', repository }), 'Ready');
  expect(await valueIn(namespace)).toBe('given');
});
