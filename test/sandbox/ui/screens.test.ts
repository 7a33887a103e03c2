import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect } from '@jest/globals';
import { browserTest } from '../../support/browser.js';
import {
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  kube,
  launchWorker,
  list,
  plan,
  ref,
  secret,
  setPodRules,
  statefulSet,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { fleetWith, planWith } from '../fleet/support.js';
import { gate } from '../members/support.js';
import { openUi } from './support.js';

const shop = (namespace, tag, more = {}) =>
  plan(namespace, [
    step('config', [configMap('config', { tag }), secret('login', { password: 'open-sesame' })]),
    step('db', [statefulSet('db', { image: `db:${tag}`, spec: { replicas: 2 } })], {
      needs: ['config'],
      members: { mayStop: gate('mayStop') },
    }),
    step('cache', [deployment('cache')], { needs: ['config'] }),
    step('web', [deployment('web', { image: `web:${tag}` })], {
      needs: ['db', 'cache', 'config'],
      grace: '1s',
      ...more,
    }),
  ]);

browserTest(
  'the overview promotes what it has shown, freezes and unfreezes, and keeps its filters in its address',
  async () => {
    const releases = [
      { name: 'web', source: 'plan.json' },
      { name: 'other', source: 'other.json' },
    ];
    const { name, file, must, dataIn, namespace } = fleetWith({
      releases,
      files: { 'other.json': plan(undefined, [step('all', [deployment('other')])]) },
      eu: { approval: true },
    });
    const prodRuns = async (tag) => {
      await (await client.rollouts.get(`${name}.prod.web`)).result();
      expect((await dataIn('us')).tag).toBe(tag);
    };
    await must('deploy --all --env dev');
    const { page, dialog, button, shows, propose, confirm, audit, close } = await openUi(['--fleet', file]);
    await shows(/Nothing is broken, and nothing waits for you/);

    await propose(
      'Promote web to prod',
      /Wave first: eu[^]*create ConfigMap[^]*tag: v1[^]*falsework promote web --env prod/,
    );
    await audit('promote');
    await must('deploy web --env dev --set tag=v2');
    await button('Promote', dialog).click();
    await shows(/changed since it was shown/, dialog);
    await page.keyboard.press('Escape');
    await propose('Promote web to prod', /tag: v2/);
    await confirm('Promote');
    await shows(/prod.web[^]*needs approval/);

    await page.getByRole('link', { name: 'Overview' }).click();
    await propose('Freeze prod', /Every namespace of prod, in eu, us/);
    await dialog.getByLabel('Reason').fill("Payments aren't up");
    await shows(/freeze --env prod --fleet \S+ --reason 'Payments aren'\\''t up'/, dialog);
    await page.keyboard.press('Enter');
    await shows(/Frozen by admin: Payments aren't up/);
    await setPodRules(namespace('dev'), [{ match: '', hold: true }]);
    await shows(
      /Needs a person[^]*degraded\s+other in dev\s+Deployment .*0 of 1 ready[^]*needs approval\s+web in prod/,
    );
    await audit('overview');

    await page.getByLabel('Search').fill('v2');
    await page.getByLabel('Filter by state').selectOption('waiting');
    await page.reload();
    await shows(/Releases\s+1 of 2/);
    await propose('Review web in prod', /create ConfigMap web[^]*--revision \w{12}/);
    await confirm('Approve');
    await propose('Unfreeze prod', /Payments aren't up[^]*falsework unfreeze --env prod/);
    await must('freeze --env prod --reason another');
    await button('Unfreeze', dialog).click();
    await shows(/changed since it was shown/, dialog);
    await page.keyboard.press('Escape');
    await propose('Unfreeze prod', /another/);
    await confirm('Unfreeze');
    await prodRuns('v2');
    expect((await list('Event', namespace('us'))).map(({ message }) => message)).toContainEqual(
      expect.stringContaining('Lifted by admin'),
    );
    expect(await must('history web --env prod')).toContain('approved: wave first by admin');

    await must('deploy web --env prod --set tag=v3 --detach');
    await must('approve web first --env prod');
    await prodRuns('v3');
    await page.goto('/releases/eu/web');
    await propose(
      'Roll back all of prod',
      /eu: would return to revision 1\s+us: would return to revision 1[^]*-.*tag: v3\s+\+.*tag: v2/,
    );
    await confirm('Roll back');
    await eventually(async () => expect([(await dataIn('eu')).tag, (await dataIn('us')).tag]).toEqual(['v2', 'v2']));
    await page.goto('/');
    await shows(/web in prod:[^]*rolled back/);
    await close();
  },
  600_000,
);

browserTest(
  'a release shows its steps, members, logs, history and drift, and is approved, cancelled and rolled back',
  async () => {
    const namespace = unique();
    const release = { name: 'app', namespace };
    const pods = (...rules) =>
      setPodRules(namespace, [...rules, { match: '', logs: 'listening\nsigned in with open-sesame' }]);
    await pods();
    const { page, dialog, button, shows, propose, confirm, audit, close } = await openUi(['-n', namespace]);
    await shows(/Nothing has been deployed here yet[^]*falsework deploy/);
    await audit('empty');
    await client.deploy(shop(namespace, 'v1'), { commit: '4f1c2ab9'.repeat(5), note: 'the first' });
    await shows(/app\s+ready/);
    await audit('namespaces');
    await page.getByRole('link', { name: 'app', exact: true }).click();
    await shows(/4 steps\s+critical path/);

    await pods({ match: '^db-0', commands: [{ match: 'mayStop', output: 'still in sync' }] });
    const run = await client.startDeploy(shop(namespace, 'v2', { approval: 'Is the cache warm?' }));
    await shows(/member db-0 .*mayStop does not pass: still in sync[^]*Members\s+ready\s+db-0\s+to restart/);
    await audit('members');
    await pods();
    await propose(
      'Review step web',
      /Is the cache warm[^]*image: .*web:v1.* → .*web:v2[^]*approve app web --revision 2/,
    );
    await dialog.getByLabel('Comment').fill('it is');
    await confirm('Approve');
    await run.result();
    await page.getByRole('button', { name: /^cache/ }).click();
    await page.keyboard.press('ArrowRight');
    await shows(/web-\S+ signed in with \*\*\*/);
    await page.reload();
    await shows(/Objects\s+ready\s+Deployment \S+\/web/);
    await audit('release');

    await pods({ match: '^web', image: ':v3$', fail: 'crash', logs: 'cannot open the database' });
    await failureOf(client.deploy(shop(namespace, 'v3')));
    await shows(/Step web failed[^]*crash looping[^]*cannot open the database/);
    await audit('failing');
    await propose('Roll back', /to revision 2[^]*update Deployment[^]*falsework rollback app 2 -n/);
    await confirm('Roll back');
    await shows(/4, succeeded/);

    await pods({ match: '^web', image: ':v4$', hold: true });
    const held = await client.startDeploy(shop(namespace, 'v4'));
    await propose('Cancel run', /falsework cancel app -n/);
    await confirm('Cancel the run');
    expect((await failureOf(held.result())).how).toBe('cancelled');
    const { events } = await temporal.workflow.getHandle(held.info.workflowId).fetchHistory();
    expect(
      events.find((event) => event.workflowExecutionCancelRequestedEventAttributes)
        .workflowExecutionCancelRequestedEventAttributes.cause,
    ).toBe('Cancelled by admin');

    await button('History').click();
    await shows(/Approved web by admin: it is[^]*4f1c2ab9[^]*by admin\s+the first/);
    await page.getByLabel('from').selectOption('1');
    await page.getByLabel(/^to/).selectOption('3');
    await page.reload();
    await shows(/-.*image: web:v1\s+\+.*image: web:v3/);
    await audit('history');
    await propose('Roll back to revision 1', /rollback app 1/);
    await confirm('Roll back');
    await shows(/6, succeeded/);
    expect((await client.history(release)).at(-1)).toMatchObject({ rollbackTo: 1, by: 'admin' });

    await page.getByRole('button', { name: /^Drift/ }).click();
    await shows(/Every object is as its revision wrote it/);
    await kube.patch(
      ref('Deployment', namespace, 'web'),
      'json',
      [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'web:hotfix' }],
      { fieldManager: 'kubectl' },
    );
    await shows(/changed[^]*Also written by .*kubectl[^]*web:hotfix/);
    await audit('drift');
    await close();
  },
  600_000,
);

browserTest(
  'a Rollout shows its bake and its checks, and is paused, resumed, skipped and undone',
  async () => {
    let asked = 0;
    const metrics = createServer((_request, response) =>
      response.end(
        JSON.stringify({
          status: 'success',
          data: { resultType: 'scalar', result: [0, String(0.002 + (asked++ % 5) / 2000)] },
        }),
      ),
    );
    await once(metrics.listen(0, '127.0.0.1').unref(), 'listening');
    const url = `http://127.0.0.1:${metrics.address().port}`;
    const { taskQueue } = await launchWorker({ args: ['--allow-url', url] });
    const checks = [{ name: 'errors', prometheus: { url, query: 'errors' }, pass: 'value < 0.01', every: '1s' }];
    const { name, file, must, dataIn, namespace } = fleetWith({
      files: { 'plan.json': planWith('one', [{ name: 'verify', needs: ['web'], checks }]) },
      targets: { eu: { taskQueue }, us: { taskQueue } },
      eu: { bake: '1h' },
    });
    await must(`deploy plan.json --name web -n ${namespace('eu')} --task-queue ${taskQueue}`);
    await must('deploy web --env prod --set tag=v2 --detach');
    const { page, shows, propose, confirm, audit, close } = await openUi(['--fleet', file], {
      path: `/rollouts/${name}.prod.web`,
    });
    await shows(/baking[^]*\d+m\d*s? left of 1h[^]*verify\/errors[^]*0 of the last ([5-9]|\d\d) failed[^]*limit 0.01/);
    expect(await page.getByRole('link', { name: 'Temporal' }).getAttribute('href')).toContain(
      `/workflows/rollout.${name}.prod.web/`,
    );
    await audit('rollout');

    await page.getByRole('link', { name: 'eu', exact: true }).waitFor();
    await propose('Pause', /falsework pause rollout\//);
    await confirm('Pause');
    await propose('Resume', /falsework resume rollout\//);
    await confirm('Resume');
    await propose('Skip us', /falsework skip rollout\/\S+ us/);
    await confirm('Skip');
    await propose('Undo', /eu: back to revision 1[^]*falsework rollback rollout\//);
    await confirm('Undo');
    await shows(
      /rolled back\s+eu\s+to revision 1[^]*Paused by admin[^]*Resumed by admin[^]*Skipped us by admin[^]*Told to undo by admin/,
    );
    await audit('undone');
    expect([(await dataIn('eu')).tag, await dataIn('us')]).toEqual(['v1', undefined]);
    await close();
  },
  600_000,
);

browserTest(
  'a held target is overwritten, and a graph of 500 steps can be walked',
  async () => {
    const { name, file, must, dataIn, namespace } = fleetWith({ eu: { approval: true } });
    await must('deploy web --env prod --detach');
    const { page, shows, propose, confirm, audit, close } = await openUi(['--fleet', file], {
      path: `/rollouts/${name}.prod.web`,
    });
    await shows(/needs approval/);
    await client.deploy(planWith('hotfix'), { name: 'web', namespace: namespace('us') });
    await propose('Review wave first', /--revision/);
    await confirm('Approve');
    await propose('Overwrite us', /us: revision 1 has been deployed by admin[^]*--overwrite/);
    await confirm('Overwrite');
    await eventually(async () => expect((await dataIn('us')).text).toBe('one'));

    const steps = Array.from({ length: 500 }, (_, at) =>
      step(`s${at}`, [configMap(`s${at}`)], {
        needs: at < 20 ? [] : [`s${at - 20}`, `s${at - 19 - (at % 20 === 19 ? 19 : 0)}`],
      }),
    );
    await client.deploy(plan(namespace('dev'), steps, {}, 'web'));
    await page.goto('/releases/dev/web?step=s250');
    await page.getByRole('button', { name: /^s250 / }).press('ArrowRight');
    await shows(/500 steps[^]*ConfigMap \S+\/s251/);
    await audit('large');
    await close();
  },
  600_000,
);

browserTest(
  "a promotion is refused after a hotfix, and cancelling a Rollout's run warns of the undo",
  async () => {
    const { name, file, must, dataIn, namespace } = fleetWith({
      files: { 'plan.json': planWith('one', [step('app', [deployment('app')])]) },
    });
    await must('deploy web --env dev');
    const { page, dialog, button, shows, propose, confirm, close } = await openUi(['--fleet', file]);
    await propose('Promote web to prod', /create ConfigMap/);
    await must(`deploy plan.json --name web -n ${namespace('eu')} --set tag=hotfix`);
    await button('Promote', dialog).click();
    await shows(/changed since it was shown/, dialog);
    expect((await dataIn('eu')).tag).toBe('hotfix');

    await setPodRules(namespace('us'), [{ match: '', hold: true }]);
    await must('promote web --env prod --detach');
    await page.goto('/releases/us/web');
    await propose('Cancel run', /part of rollout.*undoes every target/);
    await page.goto(`/rollouts/${name}.prod.web`);
    await propose('Cancel', /keeps what it has been given/);
    await confirm('Cancel the Rollout');
    await shows(/cancelled[^]*On this version/);
    expect((await dataIn('eu')).tag).toBe('v1');
    await close();

    // Without a Fleet, a target on another task queue is in a cluster that the page does not show.
    for (const [args, links] of [
      [[], 1],
      [['--task-queue', 'another'], 0],
    ]) {
      const plain = await openUi(['-n', namespace('eu'), ...args], { path: `/rollouts/${name}.prod.web` });
      await plain.shows(/On this version/);
      expect(await plain.page.getByRole('link', { name: 'eu', exact: true }).count()).toBe(links);
      await plain.close();
    }
  },
  600_000,
);
