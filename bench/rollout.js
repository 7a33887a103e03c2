import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { row, secondsOf, withClient } from './scale.js';
import { deployment, times } from './shapes.js';

const TARGETS = Number(process.env.BENCH_TARGETS ?? 500);
/** A Rollout looks at its targets every 30 s, so a week is 20,160 looks. */
const LOOKS = Number(process.env.BENCH_LOOKS ?? 20_160);
const PARALLEL = 10;
const LOST = 20;
const LIMITS = { events: 51_200, megabytes: 50 };

const sourceOf = (steps) => ({
  apiVersion: 'falsework.dev/v1',
  kind: 'Plan',
  metadata: { name: 'shop' },
  spec: { steps },
});

function version(tag) {
  const web = deployment('web');
  web.spec.template.spec.containers[0].image = `app:${tag}`;
  return sourceOf([{ name: 'web', objects: [web] }]);
}

const rolloutOf = (source, namespaces, waves) => ({
  apiVersion: 'falsework.dev/v1',
  kind: 'Rollout',
  metadata: { name: 'shop' },
  spec: { source, targets: namespaces.map((namespace) => ({ name: namespace, namespace })), waves },
});

function inParallel(tasks) {
  const limit = pLimit(PARALLEL);
  return Promise.all(tasks.map((task) => limit(task)));
}

const namespacesIn = (rig) => inParallel(times(TARGETS, () => () => rig.namespace()));

/** Every run of the Rollout so far, and how many looks at its targets each has taken. */
async function runsOf(workflows, { workflowId, runId }, known) {
  for (let next = known.at(-1)?.next ?? runId; next; next = known.at(-1).next) {
    const handle = workflows.workflow.getHandle(workflowId, next);
    const { status, historyLength, historySize } = await handle.describe();
    if (status.name === 'RUNNING') return;
    const { events } = await handle.fetchHistory();
    const last = events.at(-1).workflowExecutionContinuedAsNewEventAttributes;
    if (!last) throw new Error(`The Rollout has ended as ${status.name}.`);
    const batches = events.filter(
      (event) => event.activityTaskScheduledEventAttributes?.activityType.name === 'watchTargets',
    );
    const tasks = new Set(
      batches.map((event) => String(event.activityTaskScheduledEventAttributes.workflowTaskCompletedEventId)),
    );
    known.push({ historyLength, historySize, looks: tasks.size, next: last.newExecutionRunId });
  }
}

export const ROLLOUTS = {
  /** Upgrades every namespace directly, by a Rollout, and directly again. The Rollout's time includes its client's. */
  async rollout(rig) {
    const namespaces = await namespacesIn(rig);
    return withClient(rig, async (client) => {
      const direct = (tag) =>
        secondsOf(() => inParallel(namespaces.map((namespace) => () => client.deploy(version(tag), { namespace }))));
      await direct(1);
      const before = await direct(2);
      const waves = [{ name: 'all', selector: {}, maxParallel: PARALLEL }];
      const rolled = await secondsOf(() => client.rollouts.deploy(rolloutOf(version(3), namespaces, waves)));
      const directly = (before + (await direct(4))) / 2;

      // Their task queues have no worker. A person skips each as soon as the Rollout says so.
      const partly = rolloutOf(version(5), namespaces, waves);
      for (const target of partly.spec.targets.filter((_, at) => at % (TARGETS / LOST) === 0))
        target.taskQueue = `lost-${target.name}`;
      const withLost = await secondsOf(async () => {
        const run = await client.rollouts.start(partly);
        for (let skipped = 0; skipped < LOST; await sleep(1000))
          for (const { name, state, reason } of (await run.progress()).targets)
            if (state === 'pending' && reason) await run.skip(name).then(() => skipped++);
        await run.result();
      });

      const rowOf = (what, seconds, floor) =>
        row(
          `${what}, over direct deploys`,
          `${(seconds / floor).toFixed(2)} (${seconds.toFixed(1)} s, ${floor.toFixed(1)} s)`,
          '1.1',
          seconds / floor <= 1.1,
        );
      return [
        rowOf(`Rollout to ${TARGETS} targets`, rolled, directly),
        rowOf(`The same with ${LOST} lost and skipped`, withLost, (directly * (TARGETS - LOST)) / TARGETS),
      ];
    });
  },

  /** The clock is shortened by a check that is due every 100 ms, so that each look follows the last at once. */
  async week(rig) {
    const namespaces = await namespacesIn(rig);
    const check = { name: 'often', http: { service: 'none', port: 80 }, onUnreachable: 'pass', every: '100ms' };
    const waves = [
      { name: 'most', targets: namespaces.slice(1), bake: `${LOOKS * 50}ms` },
      { name: 'last', targets: namespaces.slice(0, 1), approval: true },
    ];
    return withClient(rig, async (client, _describe, workflows) => {
      const run = await client.rollouts.start(
        rolloutOf(sourceOf([{ name: 'verify', checks: [check] }]), namespaces, waves),
      );
      const runs = [];
      const looks = () => runs.reduce((sum, each) => sum + each.looks, 0);
      for (; looks() < LOOKS; await sleep(1000)) await runsOf(workflows, run.info, runs);
      await run.approve('last');
      await run.result();
      const events = Math.max(...runs.map(({ historyLength }) => historyLength));
      const megabytes = Math.max(...runs.map(({ historySize }) => historySize)) / 2 ** 20;
      const measure = `${TARGETS} targets, ${looks()} looks (${(looks() / 120).toFixed(1)} h) in ${runs.length} runs`;
      return [
        row(`${measure}: most events`, events, LIMITS.events, events < LIMITS.events),
        row(`${measure}: most MB`, megabytes.toFixed(1), LIMITS.megabytes, megabytes < LIMITS.megabytes),
      ];
    });
  },
};
