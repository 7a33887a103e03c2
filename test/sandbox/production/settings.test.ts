import { afterAll, expect, test } from '@jest/globals';
import { freePort } from '../../../src/sandbox/ports.js';
import {
  cli,
  clientOf,
  configMap,
  deployment,
  eventually,
  fileWith,
  launchCli,
  launchWorker,
  plan,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { startGateway } from './gateway.js';

const gateway = await startGateway('the-api-key');
afterAll(() => gateway.stop());

test.concurrent(
  'works over mutual TLS with an API key, in a namespace where no search attribute can be registered',
  async () => {
    const [namespace, temporalNamespace] = [unique(), unique()];
    await temporal.workflowService.registerNamespace({
      namespace: temporalNamespace,
      workflowExecutionRetentionPeriod: { seconds: 86_400 },
    });
    await eventually(() => temporal.workflowService.countWorkflowExecutions({ namespace: temporalNamespace }));
    const env = { ...gateway.env, TEMPORAL_NAMESPACE: temporalNamespace };
    const { taskQueue, output } = await launchWorker({ env });
    const on = ['--task-queue', taskQueue, '-n', namespace];

    const deploying = launchCli(
      ['deploy', fileWith(plan(namespace, [step('app', [configMap('conf')], { approval: true })])), ...on],
      { env },
    );
    await deploying.says('falsework approve');
    expect((await cli(['approve', 'app', 'app', ...on], { env })).code).toBe(0);
    expect((await deploying.ended).code).toBe(0);
    const { customAttributes } = await temporal.connection.operatorService.listSearchAttributes({
      namespace: temporalNamespace,
    });
    expect(customAttributes).toEqual({});
    expect(output.stderr).not.toContain('the-api-key');
  },
);

test.concurrent.each([
  ['the wrong key', { TEMPORAL_API_KEY: 'another' }],
  ['no client certificate', { TEMPORAL_TLS_CLIENT_CERT_PATH: undefined, TEMPORAL_TLS_CLIENT_KEY_PATH: undefined }],
])('is refused with %s', async (_, change) => {
  const { code, stdout } = await cli(['doctor'], { env: { ...gateway.env, ...change } });
  expect([code, stdout]).toEqual([1, expect.stringMatching(/✓ cluster[^]*✗ temporal/)]);
});

test.concurrent('a worker serves health checks and metrics, and logs JSON with release, step and run', async () => {
  const namespace = unique();
  const [health, metrics] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const worker = await launchWorker({ args: ['--health', health, '--metrics', metrics] });
  expect((await fetch(`http://${health}/readyz`)).status).toBe(200);
  const run = await clientOf({ taskQueue: worker.taskQueue }).startDeploy(
    plan(namespace, [step('web', [deployment('web')])]),
  );
  await run.result();

  await eventually(async () => {
    const text = await (await fetch(`http://${metrics}/metrics`)).text();
    expect(text).toMatch(/^falsework_runs_total\{.*outcome="succeeded".*\} 1$/m);
    expect(text).toMatch(/^falsework_step_duration\w*_count\{.*state="ready".*\} 1$/m);
    expect(text).toMatch(/^falsework_open_watches\S* 0$/m);
  });
  const { code, stderr } = await worker.kill('SIGTERM');
  expect(code).toBe(0);
  expect(
    stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toContainEqual(
    expect.objectContaining({ message: 'Step ready', release: `${namespace}/app`, step: 'web', runId: run.info.runId }),
  );
});
