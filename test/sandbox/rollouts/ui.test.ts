import { expect } from '@jest/globals';
import { browserTest, TemporalUi } from '../../support/browser.js';
import {
  cli,
  client,
  deployment,
  eventually,
  failureOf,
  setPodRules,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { rolloutOf, version, versioned, waveIn } from './support.js';

const source = versioned([step('app', [deployment('app', { image: 'app:${params.version}' })], { needs: ['web'] })]);

/** Wave 1 is done, and the pod of target `b` does not become ready. */
async function atSlowPod() {
  const rollout = rolloutOf([{ targets: ['a'] }, { targets: ['b'] }, { targets: ['c'] }], { source });
  await Promise.all(['a', 'b', 'c'].map((target) => client.deploy(source, rollout.release(target))));
  await setPodRules(rollout.namespace('b'), [{ match: '^app-', image: ':2$', hold: true }]);
  const run = await client.rollouts.start(rollout.resource, version('2'));
  await eventually(async () => expect((await run.progress()).targets[1].reason).toMatch(/pod app-/));
  return { ...rollout, run, workflow: temporal.workflow.getHandle(run.info.workflowId), ui: await TemporalUi.open() };
}

browserTest(
  'the page says what a target waits for and links to its run, and a terminated Rollout is cleaned up after',
  async () => {
    const { ui, run, name, workflow, release } = await atSlowPod();
    await ui.visit(workflow);
    await ui.shows(/running, as of \d{4}-/, /app: Deployment app: .*pod app-\S+ is not ready yet: container main runs/);
    const { workflowId } = (await run.progress()).targets[1];
    const links = await Promise.all(
      ui.page.frames().map((frame) => frame.locator('a', { hasText: 'deploying' }).all()),
    );
    const href = await links.flat()[0].getAttribute('href');

    await ui.terminate();
    expect(await failureOf(run.result())).toMatchObject({ name: 'Stopped', how: 'terminated' });
    expect((await cli(['status', `rollout/${name}`])).stdout).toMatch(
      new RegExp(`^Rollout ${name}: terminated[^]*falsework rollback rollout/`),
    );
    expect(await temporal.workflow.getHandle(`janitor-${run.info.runId}`).result()).toContain('Cancelled 1 run');
    await eventually(async () => expect((await client.status(release('b'))).revision.outcome).toBe('cancelled'));
    await ui.page.goto(href);
    await ui.shows(workflowId, 'Canceled');
  },
);

browserTest('a Rollout that is cancelled says what it has left, and is then undone from the CLI', async () => {
  const { ui, run, name, workflow, versions } = await atSlowPod();
  await ui.visit(workflow);
  await ui.button('Request Cancellation').click();
  await ui.button('Confirm', ui.page.getByRole('dialog', { name: 'Cancel Workflow' })).click();
  await failureOf(run.result());
  await ui.visit(workflow);
  await ui.shows(
    'on this version, ready: a',
    'partly on this version, cancelled: b',
    'on the version before, pending: c',
    `To go back: falsework rollback rollout/${name}`,
  );
  expect(await cli(['rollback', `rollout/${name}`])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('rolled back: a, b'),
  });
  expect(await versions()).toEqual(['1', '1', '1']);
});

browserTest('a Rollout that is reset goes on, and takes an undo with its input', async () => {
  const { ui, run, workflow, versions, release } = await atSlowPod();
  await ui.visit(workflow);
  await ui.choose('Reset');
  const dialog = ui.page.getByRole('dialog', { name: 'Reset Workflow' });
  await dialog.locator('button:has(#reset-event-id)').click();
  await ui.page.getByRole('option').first().click();
  await ui.button('Confirm', dialog).click();
  await eventually(async () => expect((await workflow.describe()).runId).not.toBe(run.info.runId));
  await eventually(async () => expect((await run.progress()).targets[1].reason).toMatch(/pod app-/));

  await ui.visit(workflow);
  const send = await ui.update('undo');
  await send('b');
  await ui.shows('an undo takes no input, or');
  await send({ by: 'on-call', comment: 'too slow' });
  await failureOf(run.result());
  expect(await versions()).toEqual(['1', '1', '1']);
  expect((await client.history(release('a'))).slice(1)).toMatchObject([
    { outcome: 'undone' },
    { by: 'on-call', note: expect.stringContaining('too slow') },
  ]);
});

browserTest('under any ID it refuses a misspelt command, and a dry run says that it is one', async () => {
  const ui = await TemporalUi.open();
  const { name, resource, versions } = rolloutOf([{ targets: ['a'], approval: true }]);
  const [dry, real] = [unique(), unique()].map((id) => temporal.workflow.getHandle(id));
  await ui.start('rollout', dry.workflowId, { resource, options: { dryRun: true } });
  expect(Object.keys(await dry.result())[0]).toBe('dryRun');
  expect((await dry.describe()).searchAttributes.FalseworkSummary).toEqual([`dry run: rollout/${name}: rollout`]);
  await ui.visit(dry);
  await ui.shows(`Dry run of Rollout ${name}: nothing was written`, 'create ConfigMap web');

  await ui.start('rollout', real.workflowId, resource);
  await waveIn(await eventually(() => client.rollouts.get(name)), 0, 'approval');
  await ui.visit(real);
  await (
    await ui.update('aprove', { isCustom: true })
  )('wave-1');
  await ui.shows('this run takes approve, pause, resume, skip, undo');
  await ui.visit(real);
  const send = await ui.update('approve');
  await send('wave-2');
  await ui.shows('these ask: wave-1');
  await send('wave-1');
  await real.result();
  expect(await versions()).toEqual(['1']);
});
