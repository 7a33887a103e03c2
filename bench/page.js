import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { Daemon } from '../dist/sandbox/daemon.js';
import { CLI } from './contenders.js';
import { median } from './rig.js';
import { row, secondsOf, withClient } from './scale.js';
import { configMap, planOf, times } from './shapes.js';

const [STEPS, ABREAST] = [500, 20];

/** Gives `task` a tab, and the address that a new `falsework ui` has printed. */
async function withPage(args, env, task) {
  const ui = new Daemon(process.execPath, [CLI, 'ui', '--no-open', ...args], { env });
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  try {
    await ui.until(() => ui.output.includes('#token='));
    return await task(await browser.newPage(), new URL(/http\S+/.exec(ui.output)[0]));
  } finally {
    await Promise.all([browser.close(), ui.stop()]);
  }
}

/** The seconds from opening the address until a release's row is there. */
export const secondsToOverview = (file, env, name) =>
  withPage(['--fleet', file], env, (page, url) =>
    secondsOf(async () => {
      await page.goto(url.href);
      await page.locator(`tbody th:text-is("${name}")`).waitFor();
    }),
  );

export const PAGES = {
  page: (rig) =>
    withClient(rig, async (client) => {
      const namespace = await rig.namespace();
      const steps = times(STEPS, (at) => ({
        name: `s${at}`,
        needs:
          at < ABREAST ? [] : [...new Set([at - ABREAST, at - ABREAST - (at % ABREAST)])].map((need) => `s${need}`),
        objects: [configMap(`s${at}`)],
      }));
      await client.deploy(planOf(steps, namespace));
      return withPage(['-n', namespace], rig.env, async (page, url) => {
        const opening = await secondsOf(async () => {
          await page.goto(new URL(`/releases/${namespace}/bench${url.hash}`, url).href);
          await page.locator('.node').first().waitFor();
        });
        const clicks = [];
        for (let at = 0; at < STEPS; at += 25) clicks.push(await page.evaluate(`(${msToPaint})(${at})`));
        const slowest = Math.max(...clicks);
        return [
          row(`Opening a graph of ${STEPS} steps`, `${opening.toFixed(1)} s`, '3 s', opening <= 3),
          row(
            'Choosing a step in it: median and slowest',
            `${median(clicks).toFixed(0)} ms, ${slowest.toFixed(0)} ms`,
            '200 ms',
            slowest <= 200,
          ),
        ];
      });
    }),
};

/** Runs in the page. */
async function msToPaint(at) {
  const started = performance.now();
  globalThis.document.querySelectorAll('.node')[at].click();
  await new Promise((resolve) => globalThis.requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - started;
}
