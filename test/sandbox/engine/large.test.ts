import { expect, test } from '@jest/globals';
import {
  cli,
  configMap,
  fileWith,
  launchWorker,
  list,
  names,
  plan,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import { clientOn, workflowOf } from '../durability/support.js';

/** Two layers of 300 steps. Each step of the second needs the whole first. Their timeouts differ, so they form no crowd. */
async function densePlan(stem = '') {
  const namespace = unique();
  await setPodRules(namespace, []);
  const [first, second] = ['a', 'b'].map((layer) => Array.from({ length: 300 }, (_, at) => `${layer}${stem}${at}`));
  return plan(namespace, [
    ...first.map((name, at) => step(name, [configMap(name)], { timeout: `${600 + at}s` })),
    ...second.map((name, at) => step(name, [configMap(name)], { needs: first, timeout: `${600 + at}s` })),
  ]);
}

test('a worker survives 90,000 needs, and runs the steps in order and 25 applies at a time', async () => {
  const [input, worker] = await Promise.all([densePlan(), launchWorker()]);
  const run = await clientOn(worker.taskQueue).startDeploy(input);
  expect(await Promise.race([run.result(), worker.ended])).toMatchObject({ revision: 1 });

  const created = await list('ConfigMap', input.metadata.namespace);
  const layers = created
    .filter(({ metadata }) => /^[ab]\d/.test(metadata.name))
    .toSorted((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion)
    .map(({ metadata }) => metadata.name[0]);
  expect(layers.join('')).toBe('a'.repeat(300) + 'b'.repeat(300));

  const { events } = await workflowOf(run).fetchHistory();
  const applying = new Set();
  const counts = events.map((event) => {
    if (event.activityTaskScheduledEventAttributes?.activityType.name.startsWith('apply '))
      applying.add(Number(event.eventId));
    applying.delete(Number(event.activityTaskCompletedEventAttributes?.scheduledEventId));
    return applying.size;
  });
  expect(Math.max(...counts)).toBe(25);
});

test.each(['deploy', 'diff'])('%s refuses steps that would not fit the history', async (command) => {
  const input = await densePlan('-with-a-rather-long-name-');
  const { code, stderr } = await cli([command, fileWith(input)]);
  expect(stderr).toMatch(/plan\.yaml:\d+.*names and needs take 2\.\d MB/s);
  expect(code).toBe(2);
  expect(await names('Secret', input.metadata.namespace)).toEqual([]);
});
