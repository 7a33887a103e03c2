import { expect, test } from '@jest/globals';
import { freePort } from '../../../src/sandbox/ports.js';
import {
  cli,
  configMap,
  deployment,
  env,
  fileWith,
  get,
  job,
  launchCli,
  names,
  plan,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';

test.concurrent('deploy, status, history, list, rollback and destroy tell one story', async () => {
  const namespace = unique();
  const run = (...args) => cli([...args, '-n', namespace]);
  const file = (value) =>
    fileWith(
      plan('overridden', [
        step('config', [configMap('conf', { value })]),
        step('web', [deployment('web')], { needs: ['config'] }),
      ]),
    );

  const first = await run('deploy', file('1'));
  expect(first).toMatchObject({ code: 0, stdout: `${namespace}/app is ready, at revision 1.\n` });
  expect(first.stderr).toContain(`${env.TEMPORAL_UI_URL}/namespaces/default/workflows/${namespace}.app.deploy.`);
  expect(first.stderr).toMatch(/\] web: ready: Deployment web[^]*web .*█.*critical path/s);
  expect(JSON.parse((await run('deploy', file('2'), '-o', 'json')).stdout)).toEqual({
    revision: 2,
    changed: true,
    outputs: {},
  });
  expect((await run('rollback', 'app')).stdout).toContain('revision 3');

  const noTemporal = { env: { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` } };
  const [status, history, list] = await Promise.all(
    [['status', 'app'], ['history', 'app'], ['list']].map((args) => cli([...args, '-n', namespace], noTemporal)),
  );
  expect(status.stdout).toMatch(/revision 3 \(Plan\), succeeded \(rollback to 1\)[^]*web +1 of 1 ready/);
  expect(history.stdout.trim().split('\n')).toHaveLength(4);
  expect(list.stdout).toMatch(/app +3 +succeeded/);

  expect(await run('destroy', 'app')).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });
  expect(await names('Deployment', namespace)).toEqual(['web']);
  expect((await run('destroy', 'app', '--yes')).stdout).toContain('2 objects deleted');
  expect(await run('status', 'app')).toMatchObject({ code: 1, stderr: expect.stringContaining('no release') });
});

test.concurrent('Ctrl-C detaches, the same command attaches, and cancel cleans up', async () => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^web', hold: true }]);
  const file = fileWith(
    plan(namespace, [
      step('helper', [deployment('helper')], { temporary: true }),
      step('web', [deployment('web')], { needs: ['helper'] }),
    ]),
  );
  const first = launchCli(['deploy', file]);
  await first.says('Deployment web: 0 of 1 ready');
  expect(await first.kill('SIGINT')).toMatchObject({
    code: 130,
    stderr: expect.stringContaining(`falsework cancel app -n ${namespace}`),
  });

  const second = launchCli(['deploy', file]);
  await second.says('attached to a run that is under way');
  expect((await cli(['cancel', 'app', '-n', namespace])).code).toBe(0);
  expect(await second.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('was cancelled') });
  expect(await names('Deployment', namespace)).toEqual(['web']);
});

test.concurrent("a failure is exit 1, is JSON on request, and a pod's logs cannot drive the terminal", async () => {
  const logs = 'plain \x1b[31mred\x1b]0;title\x07 \x1b[2Jend';
  const file = fileWith(
    plan(unique(), [step('migrate', [job('migrate', { sim: { fail: 'exit', 'exit-code': '7', logs } })])]),
  );
  const { code, stdout, stderr } = await cli(['deploy', file, '-o', 'json']);
  expect(code).toBe(1);
  expect(JSON.parse(stdout).error).toMatchObject({ type: 'StepFailed', details: { step: 'migrate', exitCode: 7 } });
  expect(stderr).toContain('plain red');
  expect(stderr.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
});

test.concurrent('says what to do when there is no Temporal, or no worker, and starts nothing', async () => {
  const namespace = unique();
  const file = fileWith(plan(namespace, [step('app', [configMap('conf')])]));
  const [noServer, noWorker] = await Promise.all([
    cli(['deploy', file], { env: { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` } }),
    cli(['deploy', file, '--task-queue', unique()]),
  ]);
  expect(noServer).toMatchObject({ code: 1, stderr: expect.stringMatching(/Cannot reach Temporal at[^]*--embedded/) });
  expect(noWorker).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/No worker is on task queue[^]*falsework worker/),
  });
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();
});

test.concurrent('render and graph need neither a cluster nor Temporal', async () => {
  const file = fileWith(
    plan('shop', [step('db', [configMap('db', { on: 'yes' })]), step('end', [deployment('web')], { needs: ['db'] })]),
  );
  const offline = {
    env: { KUBECONFIG: '', HOME: unique('/nowhere'), TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` },
  };
  const [json, yaml, mermaid] = await Promise.all(
    [['render', '-o', 'json'], ['render'], ['graph', '-o', 'mermaid']].map((args) => cli([...args, file], offline)),
  );
  expect(JSON.parse(json.stdout)).toMatchObject({
    apiVersion: 'v1',
    kind: 'List',
    items: [{ metadata: { name: 'db', namespace: 'shop' } }, { kind: 'Deployment' }],
  });
  expect(yaml.stdout).toContain('"on": "yes"');
  expect(mermaid.stdout).toContain('s0 --> s1');
});

test.concurrent.each([
  [['deploy'], 'missing required argument'],
  [['deploy', 'absent.yaml'], 'absent.yaml'],
  [['deploy', 'absent.yaml', '--timeout', '5'], 'duration'],
  [['rollback', 'app', '--skip-gates', '--dry-run'], '--dry-run is another option'],
  [['destroy', 'app', '--yes', '--note', '--keep-objects'], '--keep-objects is another option'],
  [['rollback', 'app', 'last'], 'a revision is a number'],
  [['status', 'app', '--context', 'absent'], 'has no context "absent"'],
])('bad usage is exit 2: %j', async (args, message) => {
  expect(await cli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
