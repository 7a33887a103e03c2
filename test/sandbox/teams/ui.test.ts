import { expect } from '@jest/globals';
import { WAITING_QUERY } from '../../../src/protocol/workflows.js';
import { browserTest, TemporalUi } from '../../support/browser.js';
import {
  cli,
  client,
  configMap,
  eventually,
  failureOf,
  get,
  names,
  plan,
  step,
  stepIn,
  temporal,
  unique,
} from '../../support/index.js';
import { expectTidy, helperStep } from '../durability/support.js';

browserTest("a deploy is started, approved, repeated and terminated in Temporal's UI", async () => {
  const ui = await TemporalUi.open();
  const [namespace, workflowId] = [unique(), unique()];
  const workflow = temporal.workflow.getHandle(workflowId);
  const steps = [
    helperStep,
    step('conf', [configMap('conf', { tag: '${params.tag}' })], { needs: ['helper'], approval: 'Is it time?' }),
    step('later', [configMap('later')], { needs: ['conf'], approval: true }),
  ];
  const resource = plan(namespace, steps, { parameters: { tag: { default: 'default' } } });

  await ui.start('deploy', workflowId, { resource, options: { params: { tag: 'chosen' } } });
  await stepIn(await client.find({ name: 'app', namespace }, workflowId), 'conf', 'approval');
  const listed = async () => (await temporal.workflow.count(`${WAITING_QUERY} AND WorkflowId = "${workflowId}"`)).count;
  await eventually(async () => expect(await listed()).toBe(1));
  await ui.page.goto(/wait for a person: (\S+)/.exec((await cli(['doctor'])).stdout)[1]);
  await ui.shows(workflowId, 'Waiting for a person');
  await ui.visit(workflow);
  await ui.shows('Is it time?', `create ConfigMap ${namespace}/conf`, '{"step":"conf","revision":1');

  const send = await ui.update('approve');
  await send('cnof');
  await ui.shows('the run has no step named');
  await send('later');
  await ui.page.getByRole('dialog', { name: 'Send an Update' }).waitFor({ state: 'hidden' });
  await ui.visit(workflow);
  await ui.shows('Approved in advance: later. Still waiting for approval: conf.');
  await (
    await ui.update('approve')
  )({ step: 'conf', revision: 1, by: 'approver' });
  expect(await workflow.result()).toMatchObject({ revision: 1, changed: true });
  expect((await client.history({ name: 'app', namespace }))[0].approvals).toMatchObject([
    { by: 'approver' },
    { inAdvance: true },
  ]);

  await ui.visit(workflow);
  await ui.choose('Start Workflow Like This One');
  await ui.editor().getByText('resource').waitFor();
  await ui.submitStart(workflowId);
  expect(await workflow.result()).toMatchObject({ revision: 1, changed: false });
  expect((await get('ConfigMap', namespace, 'conf')).data.tag).toBe('chosen');

  const next = await client.startDeploy(resource);
  await stepIn(next, 'conf', 'approval');
  expect(await names('Deployment', namespace)).toEqual(['helper']);
  await ui.visit(temporal.workflow.getHandle(next.info.workflowId));
  await ui.terminate();
  const janitor = temporal.workflow.getHandle(`janitor-${next.info.runId}`);
  await janitor.result();
  await ui.visit(janitor);
  await ui.shows(`Deleted helpers: Deployment ${namespace}/helper.`);
  await expectTidy(namespace, 'succeeded', 'interrupted');
});

browserTest('a start that is a dry run, finds nothing, or has the wrong input says so', async () => {
  const [ui, namespace] = [await TemporalUi.open(), unique()];
  const resource = plan(namespace, [step('conf', [configMap('conf')])]);
  await client.deploy(resource);
  const run = async (type, input) => {
    const handle = temporal.workflow.getHandle(unique());
    await ui.start(type, handle.workflowId, input);
    return handle;
  };

  const dry = await run('destroy', { name: 'app', namespace, dryRun: true });
  expect(Object.keys(await dry.result())[0]).toBe('dryRun');
  expect((await dry.describe()).searchAttributes.FalseworkSummary).toEqual([`dry run: ${namespace}/app: destroy`]);
  await ui.visit(dry);
  await ui.shows(`Dry run of a destroy of ${namespace}/app: nothing was written`);

  const misspelt = await run('destroy', { name: 'apps', namespace });
  expect(await misspelt.result()).toMatchObject({ found: false });
  await ui.visit(misspelt);
  await ui.shows(`Destroy of ${namespace}/apps: not found`, `did you mean "${namespace}/app"?`);

  for (const [type, input, advice] of [
    ['deploy', undefined, 'there is no input; paste what "falsework input plan.yaml" prints'],
    ['rollout', resource, 'this input is for the workflow type "deploy"'],
  ]) {
    const wrong = await run(type, input);
    expect((await failureOf(wrong.result())).cause.message).toBe(
      input ? `${advice}; for "rollout", paste what "falsework input rollout.yaml" prints` : advice,
    );
    await ui.visit(wrong, 'history');
    await ui.shows(advice.replace(/ ".*/, ''));
  }
});
