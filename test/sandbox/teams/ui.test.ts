import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import {
  client,
  configMap,
  env,
  eventually,
  get,
  names,
  plan,
  step,
  stepIn,
  temporal,
  unique,
} from '../../support/index.js';
import { expectTidy, helperStep } from '../durability/support.js';

const executablePath =
  process.env.CHROMIUM ??
  process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find((file) => existsSync(file));
if (!executablePath && process.env.FALSEWORK_REQUIRE_BROWSER)
  throw new Error('This test needs chromium on the PATH, or in CHROMIUM.');

let browser;
afterAll(() => browser?.close());

/** A page that can reach Temporal's UI and nothing else. */
async function openPage() {
  const { chromium } = await globalThis.importNatively('playwright-core');
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  browser = await chromium.launch({ executablePath, args });
  const page = await browser.newPage({
    baseURL: `${env.TEMPORAL_UI_URL}/namespaces/default/workflows/`,
    viewport: { width: 1400, height: 1300 },
    reducedMotion: 'reduce',
  });
  page.setDefaultTimeout(30_000);
  return page;
}

(executablePath ? test : test.skip)(
  "a deploy is started, approved, repeated and terminated in Temporal's UI",
  async () => {
    const page = await openPage();
    const [namespace, workflowId] = [unique(), unique()];
    const workflow = temporal.workflow.getHandle(workflowId);
    const button = (name, within = page) => within.getByRole('button', { name, exact: true });
    const editor = (within = page) => within.locator('.cm-content[contenteditable=true]').first();
    const details = (text) =>
      eventually(async () => {
        const texts = await Promise.all(page.frames().map((frame) => frame.locator('body').innerText()));
        expect(texts.join('\n')).toContain(text);
      });
    const choose = async (action) => {
      await button('More Actions').click();
      await page.getByRole('menuitem', { name: action }).click();
    };
    const submit = async () => {
      // The form grows when it has looked up the task queue, and reads its editor when that loses focus.
      await page.getByText('Task Queue is Active').waitFor();
      await editor().blur();
      const started = page.waitForResponse(
        (response) => response.request().method() === 'POST' && response.url().includes(workflowId),
      );
      await Promise.all([started, button('Start Workflow').press('Enter')]);
    };
    const resource = plan(
      namespace,
      [
        helperStep,
        step('conf', [configMap('conf', { tag: '${params.tag}' })], { needs: ['helper'], approval: 'Is it time?' }),
      ],
      { parameters: { tag: { default: 'default' } } },
    );

    await page.goto('start-workflow');
    for (const [name, value] of Object.entries({
      'Workflow ID': workflowId,
      'Task Queue': 'falsework',
      'Workflow Type': 'deploy',
    }))
      await page.getByRole('textbox', { name }).fill(value);
    await editor().fill(JSON.stringify({ resource, options: { params: { tag: 'chosen' } } }));
    await submit();
    await stepIn(await client.find({ name: 'app', namespace }, workflowId), 'conf', 'approval');

    const pageOf = async (handle) => `${handle.workflowId}/${(await handle.describe()).runId}/user-metadata`;
    await page.goto(await pageOf(workflow));
    for (const text of ['Is it time?', `create ConfigMap ${namespace}/conf`, '{"step":"conf","revision":1'])
      await details(text);
    await choose('Send an Update');
    const dialog = page.getByRole('dialog', { name: 'Send an Update' });
    await dialog.getByRole('button', { name: 'Select an Update' }).click();
    await page.getByRole('option', { name: 'approve' }).click();
    const send = async (approval) => {
      await dialog.locator('input[required]:enabled').last().fill(unique());
      await editor(dialog).fill(JSON.stringify(approval));
      await editor(dialog).blur();
      await button('Submit', dialog).press('Enter');
    };
    await send('cnof');
    await dialog.getByText('the run has no step named').waitFor();
    await send({ step: 'conf', revision: 1, by: 'approver' });
    expect(await workflow.result()).toMatchObject({ revision: 1, changed: true });
    expect((await client.history({ name: 'app', namespace }))[0].approvals).toMatchObject([{ by: 'approver' }]);

    await page.goto(await pageOf(workflow));
    await choose('Start Workflow Like This One');
    await editor().getByText('resource').waitFor();
    await submit();
    expect(await workflow.result()).toMatchObject({ revision: 1, changed: false });
    expect((await get('ConfigMap', namespace, 'conf')).data.tag).toBe('chosen');

    const next = await client.startDeploy(resource);
    await stepIn(next, 'conf', 'approval');
    expect(await names('Deployment', namespace)).toEqual(['helper']);
    await page.goto(await pageOf(temporal.workflow.getHandle(next.info.workflowId)));
    await choose('Terminate');
    await button('Terminate', page.getByRole('dialog', { name: 'Terminate Workflow' })).click();
    const janitor = temporal.workflow.getHandle(`janitor-${next.info.runId}`);
    await janitor.result();
    await page.goto(await pageOf(janitor));
    await details(`Deleted helpers: Deployment ${namespace}/helper.`);
    await expectTidy(namespace, 'succeeded', 'interrupted');
  },
);
