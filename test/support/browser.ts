import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { env, unique } from './sandbox.js';
import { eventually } from './waiting.js';

const executablePath =
  process.env.CHROMIUM ??
  process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find((file) => existsSync(file));
if (!executablePath && process.env.FALSEWORK_REQUIRE_BROWSER)
  throw new Error('This test needs chromium on the PATH, or in CHROMIUM.');

export const browserTest = executablePath ? test : test.skip;

let launching;
afterAll(async () => (await launching)?.close());

/** A page that can reach loopback and nothing else. */
export async function openPage(options) {
  const { chromium } = await globalThis.importNatively('playwright-core');
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  launching ??= chromium.launch({ executablePath, args });
  const page = await (
    await launching
  ).newPage({ viewport: { width: 1400, height: 1300 }, reducedMotion: 'reduce', ...options });
  page.setDefaultTimeout(30_000);
  return page;
}

// A run's page asks for its details and updates twice at once, and during a workflow task Temporal takes only one
// query. The page does not ask again, and a person would reload it.
const ASK_AGAIN = `{
  const askOnce = fetch;
  window.fetch = async (...request) => {
    const response = await askOnce(...request);
    return response.status === 429 ? window.fetch(...request) : response;
  };
}`;

/** Temporal's UI, as a person uses it. */
export class TemporalUi {
  static async open() {
    const page = await openPage({ baseURL: `${env.TEMPORAL_UI_URL}/namespaces/default/workflows/` });
    await page.addInitScript(ASK_AGAIN);
    return Object.assign(new TemporalUi(), { page });
  }

  button(name, within = this.page) {
    return within.getByRole('button', { name, exact: true });
  }

  editor(within = this.page) {
    return within.locator('.cm-content[contenteditable=true]').first();
  }

  async visit(handle, tab = 'user-metadata') {
    await this.page.goto(`${encodeURIComponent(handle.workflowId)}/${(await handle.describe()).runId}/${tab}`);
  }

  /** A run's details are in a frame. */
  async shows(...expected) {
    await eventually(async () => {
      const texts = await Promise.all(this.page.frames().map((frame) => frame.locator('body').innerText()));
      for (const each of expected) expect(texts.join('\n')).toMatch(each);
    });
  }

  async choose(action) {
    await this.button('More Actions').click();
    await this.page.getByRole('menuitem', { name: action }).click();
  }

  async start(type, workflowId, input) {
    await this.page.goto('start-workflow');
    for (const [name, value] of Object.entries({
      'Workflow ID': workflowId,
      'Task Queue': 'falsework',
      'Workflow Type': type,
    }))
      await this.page.getByRole('textbox', { name }).fill(value);
    if (input) await this.editor().fill(JSON.stringify(input));
    await this.submitStart(workflowId);
  }

  async submitStart(workflowId) {
    // The form grows when it has looked up the task queue, and reads its editor when that loses focus.
    await this.page.getByText('Task Queue is Active').waitFor();
    await this.editor().blur();
    const started = this.page.waitForResponse(
      (response) => response.request().method() === 'POST' && response.url().includes(workflowId),
    );
    await Promise.all([started, this.button('Start Workflow').press('Enter')]);
  }

  /** Opens the dialog, and returns a way to send the update with an input. */
  async update(name, { isCustom = false } = {}) {
    await this.choose('Send an Update');
    const dialog = this.page.getByRole('dialog', { name: 'Send an Update' });
    await dialog.getByRole('button', { name: 'Select an Update' }).click();
    await this.page.getByRole('option', { name: isCustom ? 'Custom' : name }).click();
    if (isCustom) await dialog.locator('input[required]:enabled').first().fill(name);
    return async (input) => {
      await dialog.locator('input[required]:enabled').last().fill(unique());
      await this.editor(dialog).fill(JSON.stringify(input));
      await this.editor(dialog).blur();
      await this.button('Submit', dialog).press('Enter');
    };
  }

  async terminate() {
    await this.choose('Terminate');
    await this.button('Terminate', this.page.getByRole('dialog', { name: 'Terminate Workflow' })).click();
  }
}
