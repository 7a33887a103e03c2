import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { openPage } from '../../support/browser.js';
import { eventually, launchCli } from '../../support/index.js';

const AXE = readFileSync('node_modules/axe-core/axe.min.js', 'utf8');
const LOOKS = { light: ['light', 1280], dark: ['dark', 1280], phone: ['light', 375] };

export async function launchUi(args, env = {}) {
  const ui = launchCli(['ui', '--no-open', ...args], { env });
  await ui.says('#token=');
  const url = new URL(ui.output.stdout.trim());
  return { ...ui, url, token: url.hash.slice('#token='.length) };
}

/** `falsework ui`, as a person uses it. */
export async function openUi(args, { env = {}, path = '/' } = {}) {
  const ui = await launchUi(args, env);
  const page = await openPage({ baseURL: ui.url.origin, viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(120_000);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', (dialog) => faults.push(`a script has opened ${dialog.message()}`));
  page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(ui.url.origin) || faults.push(`it loads ${request.url()}`));
  await page.goto(path + ui.url.hash);

  const dialog = page.getByRole('dialog');
  const button = (name, within = page) => within.getByRole('button', { name, exact: true });
  const shows = (expected, within = page.getByRole('main')) =>
    eventually(async () => expect(await within.innerText()).toMatch(expected));
  return {
    ...ui,
    page,
    dialog,
    button,
    shows,
    /** Opens an action's dialog, and waits for what that is to say. */
    async propose(name, expected) {
      await button(name).click();
      await shows(expected, dialog);
    },
    async confirm(verb) {
      await button(verb, dialog).click();
      await dialog.waitFor({ state: 'detached' });
    },
    /** The screen is accessible, and fits, in light, in dark and on a phone. `SCREENSHOTS` names a folder to draw it in. */
    async audit(name) {
      await page.evaluate(AXE);
      for (const [look, [colorScheme, width]] of Object.entries(LOOKS).toReversed()) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize({ width, height: 800 });
        await eventually(async () =>
          expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(width),
        );
        const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
        if (process.env.SCREENSHOTS)
          await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${look}.png`), fullPage: true });
        expect([
          name,
          look,
          violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
        ]).toEqual([name, look, []]);
      }
      expect(faults).toEqual([]);
    },
    close: () => Promise.all([page.close(), ui.kill()]),
  };
}

/** A way to a server on loopback, which can be cut. */
export async function lineTo(port) {
  const sockets = new Set();
  let isCut = false;
  const server = createServer((near) => {
    const far = connect(port, '127.0.0.1');
    for (const socket of [near, far])
      sockets.add(socket.on('error', () => undefined).on('close', () => [near, far].forEach((each) => each.destroy())));
    if (isCut) near.destroy();
    else near.pipe(far).pipe(near);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const cut = (to = true) => {
    isCut = to;
    if (isCut) for (const socket of sockets) socket.destroy();
  };
  return { address: `127.0.0.1:${server.address().port}`, cut };
}
