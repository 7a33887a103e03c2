import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { eventually, kube, launchWorker, list, unique } from '../support/index.js';
import { IMAGES } from './lab/layout.js';
import { Load, provideVolumes } from './stateful/load.js';
import { SYSTEMS } from './stateful/systems.js';
import { falsework } from './support.js';

describe.each(Object.keys(SYSTEMS))('the example %s, under load and with its worker killed in each change', (name) => {
  const [system, taskQueue] = [SYSTEMS[name], unique('queue')];
  const deploy = (image, replicas) =>
    falsework(
      'deploy',
      `examples/${name}/plan.yaml`,
      '--set',
      `image=${image}`,
      '--set',
      `replicas=${replicas}`,
      '--task-queue',
      taskQueue,
    );
  const pods = () => list('Pod', name);
  const images = async () => (await pods()).map(({ spec }) => spec.containers[0].image);
  let worker, load;

  beforeAll(async () => {
    await provideVolumes(kube, 5);
    worker = await launchWorker({ taskQueue });
    await deploy(IMAGES.v1, 3);
    load = new Load(kube, system, name);
  });
  afterAll(() => load?.close());

  async function withKill(change) {
    const uids = async () => (await pods()).map(({ metadata }) => metadata.uid);
    const before = await uids();
    const kill = async () => {
      await eventually(async () => expect(await uids()).not.toEqual(before));
      await worker.kill();
      worker = await launchWorker({ taskQueue });
    };
    const seen = await load.during(() => Promise.all([change(), kill()]));
    expect(seen.writes).toBeGreaterThan(seen.failed);
    expect(seen.lost).toBe(0);
    return seen;
  }
  const size = async () => system.size((await load.leader()).address);

  test('is upgraded, and loses no write', async () => {
    expect((await withKill(() => deploy(IMAGES.v2, 3))).leaderChanges).toBeGreaterThanOrEqual(1);
    expect(await images()).toEqual(Array(3).fill(IMAGES.v2));
  });

  test('is rolled back', async () => {
    await withKill(() => falsework('rollback', name, '-n', name, '--task-queue', taskQueue));
    expect(await images()).toEqual(Array(3).fill(IMAGES.v1));
  });

  test.each([5, 3])('is scaled to %d', async (replicas) => {
    await withKill(() => deploy(IMAGES.v1, replicas));
    await eventually(async () => expect([await size(), (await pods()).length]).toEqual([replicas, replicas]));
  });
});
