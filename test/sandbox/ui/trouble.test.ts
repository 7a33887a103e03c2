import { request } from 'node:http';
import { expect, test } from '@jest/globals';
import { browserTest } from '../../support/browser.js';
import {
  client,
  configMap,
  deployment,
  env,
  eventually,
  fileWith,
  get,
  kube,
  plan,
  secret,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import { fleetWith, kubeconfigAlsoFor, planWith, viewerOf } from '../fleet/support.js';
import { launchUi, lineTo, openUi } from './support.js';

const HOSTILE = `<img src=x onerror=alert(1)><script>alert(2)</script> javascript:alert(3) [x](data:text/html,4) https://example.invalid/runbook ${'W'.repeat(200)}`;

test('another site, or a user without the token, gets no data and can write nothing', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('login', [secret('login', { password: 'open-sesame' })])]));
  const { url, token, kill } = await launchUi(['-n', namespace]);
  const body = JSON.stringify({ intent: { kind: 'freeze', scope: namespace }, answers: { note: 'why' } });
  const ask = (path, { method = 'GET', ...headers } = {}) =>
    new Promise((resolve) =>
      request(
        new URL(path, url),
        { method, headers: { authorization: `Bearer ${token}`, ...headers } },
        async (response) =>
          resolve({
            status: response.statusCode,
            headers: response.headers,
            text: (await response.toArray()).join(''),
          }),
      ).end(method === 'POST' ? body : undefined),
    );

  for (const [path, method] of [
    ['/api/overview', 'GET'],
    ['/api/act', 'POST'],
  ]) {
    const refusals = [
      { authorization: '' },
      { authorization: `Bearer ${token}x` },
      { host: `rebound.invalid:${url.port}` },
      { origin: 'http://other.invalid' },
      { origin: 'http://127.0.0.1:1' },
      { origin: 'null' },
    ];
    expect(
      (await Promise.all(refusals.map((headers) => ask(path, { method, ...headers })))).map(({ status }) => status),
    ).toEqual([401, 401, 403, 403, 403, 403]);
  }
  expect((await ask(`/api/act?input=${encodeURIComponent(body)}`)).status).toBe(405);
  expect(await get('ConfigMap', namespace, 'falsework-freeze')).toBeUndefined();
  for (const path of ['/', '/../../package.json', '/%2e%2e/server/index.js']) {
    const { text, headers } = await ask(path, { authorization: '' });
    expect([text.includes('<div id="root">'), text.includes(token)]).toEqual([true, false]);
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';(?!.*unsafe)/);
  }

  const input = encodeURIComponent(JSON.stringify({ scope: namespace, name: 'app', step: 'login', from: 0, to: 1 }));
  for (const read of ['overview', 'release', 'history', 'comparison', 'drift']) {
    const { status, text } = await ask(`/api/${read}?input=${input}`);
    expect([read, status, /open-sesame|b3Blbi1zZXNhbWU/.test(text)]).toEqual([read, 200, false]);
  }
  expect((await ask('/api/constructor')).status).toBe(404);
  expect((await ask('/api/release?input={')).status).toBe(400);
  expect((await ask('/api/act', { method: 'POST', origin: url.origin })).status).toBe(200);
  await kill();
});

browserTest(
  "others' text stays text, and only http and https become links",
  async () => {
    const namespace = unique();
    await setPodRules(namespace, [{ match: '', logs: HOSTILE }]);
    const source = (text, more) =>
      plan(namespace, [step('web', [deployment('web', { metadata: { annotations: { text } } })], more)]);
    await client.deploy(source('plain'), { note: HOSTILE, commit: HOSTILE.slice(0, 100), by: HOSTILE.slice(0, 200) });
    const run = await client.startDeploy(source(HOSTILE, { approval: HOSTILE }), { by: HOSTILE.slice(0, 200) });
    await eventually(async () => expect((await run.progress()).steps[0].state).toBe('approval'));
    await client.freeze({ namespace, reason: HOSTILE });
    const { page, shows, propose, audit, close } = await openUi(['-n', namespace]);
    const expectText = async (name, pattern) => {
      await shows(pattern, page.locator('body'));
      expect(await page.locator('main img, dialog img, #root script').count()).toBe(0);
      const links = await page.locator('a').evaluateAll((all) => all.map((link) => link.protocol));
      expect(links.filter((protocol) => !/^https?:$/.test(protocol))).toEqual([]);
      await audit(`hostile-${name}`);
    };
    await expectText('overview', /Frozen by admin: <img src=x/);
    await page.getByRole('link', { name: 'https://example.invalid/runbook' }).waitFor();
    await page.goto(`/releases/${namespace}/app?tab=history`);
    await expectText('history', /\+.*text: .*<img src=x/);
    await page.goto(`/releases/${namespace}/app`);
    await expectText('logs', /web-\S+ <img src=x/);
    await propose('Review step web', /<script>alert/);
    await expectText('dialog', /Approve step web/);
    await run.cancel();
    await close();
  },
  600_000,
);

browserTest(
  'it says which server is lost, shows the rest, marks what is stale, and recovers',
  async () => {
    const [cluster, toTemporal] = await Promise.all([
      lineTo(Number(new URL(kube.server).port)),
      lineTo(Number(env.TEMPORAL_ADDRESS.split(':')[1])),
    ]);
    const KUBECONFIG = kubeconfigAlsoFor(`https://${cluster.address}`);
    const { file, must, first } = fleetWith({ targets: { dev: { context: 'other' } } });
    for (const name of ['dev', 'prod']) await must(`deploy web --env ${name}`, { env: { KUBECONFIG } });
    const { page, shows, audit, kill, close } = await openUi(['--fleet', file], {
      env: { KUBECONFIG, TEMPORAL_ADDRESS: toTemporal.address },
    });
    const version = first.slice(0, 8);
    await shows(/nothing waits for you/);

    cluster.cut();
    toTemporal.cut();
    await shows(
      new RegExp(
        `Temporal cannot be reached[^]*Target dev of dev\\s+cannot reach the cluster[^]*unreachable\\s+${version}\\s+stale[^]*ready\\s+${version}`,
      ),
    );
    await audit('lost');
    await page.getByRole('link', { name: 'web in prod: ready' }).click();
    await shows(/Objects\s+ready\s+ConfigMap/);
    await page.goBack();
    cluster.cut(false);
    toTemporal.cut(false);
    await shows(/^[^]{0,20}Nothing is broken, and nothing waits for you/);

    await kill();
    await shows(new RegExp(`Stale since .* does not answer[^]*${version}`));
    await audit('stopped');
    await close();
  },
  600_000,
);

browserTest(
  'with only the view role, what cannot be read or done says why',
  async () => {
    const { file, must } = fleetWith();
    for (const line of ['deploy web --env dev', 'deploy web --env dev --set tag=v2']) await must(line);
    const { page, dialog, button, shows, propose, audit, close } = await openUi(['--fleet', file], {
      env: { KUBECONFIG: await viewerOf() },
    });
    await shows(/web in dev:\s+ready\s+\w{8} tag=v2/);
    await propose('Promote web to prod', /This cannot be done\s+Your credentials do not allow this: .*secrets/);
    await page.keyboard.press('Escape');
    await propose('Freeze dev', /Reason/);
    await dialog.getByLabel('Reason').fill('why');
    await button('Freeze', dialog).click();
    await shows(/forbidden/, dialog);
    await page.goto('/releases/dev/web');
    await shows(/a Secret that you may not read[^]*1 step/);
    await audit('viewer');
    await button('History').click();
    await shows(/Your credentials do not allow this/);
    await close();
  },
  600_000,
);

browserTest(
  'an open tab costs Temporal no queries while nothing changes',
  async () => {
    const gated = planWith('one', [step('gated', [configMap('gated')], { approval: true, needs: ['web'] })]);
    const { name, file, must } = fleetWith({ files: { 'plan.json': gated }, eu: { approval: true } });
    for (const env of ['dev', 'prod']) await must(`deploy web --env ${env} --detach`);
    const counting =
      "export const clientInterceptors = { workflow: [{ query: (input, next) => (console.error('query'), next(input)) }] };";
    const { page, output, shows, close } = await openUi(['--fleet', file], {
      env: { FALSEWORK_TEMPORAL_OPTIONS: fileWith(counting, 'options.mjs') },
    });
    const queries = () => output.stderr.split('query').length - 1;
    for (const [path, read] of [
      [`/rollouts/${name}.prod.web`, 'rollout'],
      ['/releases/dev/web', 'run'],
      ['/', 'overview'],
    ]) {
      await page.goto(path);
      await shows(/needs approval/);
      await eventually(async () => {
        const before = queries();
        for (let poll = 0; poll < 5; poll++) await page.waitForResponse(`**/api/${read}?*`);
        expect(queries()).toBe(before);
      });
    }
    expect(queries()).toBeGreaterThan(1);
    for (const env of ['dev', 'prod']) await must(`cancel web --env ${env}`);
    await close();
  },
  600_000,
);
