import { expect, test } from '@jest/globals';
import {
  configMap,
  deployment,
  eventually,
  folderWith,
  launch,
  names,
  plan,
  setPodRules,
  step,
  temporal,
  unique,
} from '../../support/index.js';

test("a user's workflow provisions a tenant as a child, reads its outputs, and cancels another", async () => {
  const [wanted, regretted, taskQueue] = [unique(), unique(), unique()];
  const folder = folderWith({
    'tenant.yaml': configMap('tenant', { url: 'https://${params.tenant}.example.com' }),
    'plan.yaml': plan(
      'default',
      [
        step('seed', [deployment('seed')], { temporary: true }),
        { name: 'tenant', needs: ['seed'], files: ['tenant.yaml'] },
      ],
      {
        parameters: { tenant: {} },
        outputs: { url: { from: { apiVersion: 'v1', kind: 'ConfigMap', name: 'tenant' }, value: 'self.data.url' } },
      },
    ),
  });
  await setPodRules(regretted, [{ match: '', hold: true }]);
  launch(process.execPath, ['test/sandbox/engine/fixtures/tenants-worker.js', taskQueue, `${folder}/plan.yaml`]);

  const parent = await temporal.workflow.start('provision', {
    workflowId: unique(),
    taskQueue,
    args: [wanted, regretted],
  });
  await eventually(async () => expect(await names('Deployment', regretted)).toEqual(['seed']));
  await parent.signal('regret');
  expect(await parent.result()).toEqual({
    outputs: { url: `https://${wanted}.example.com` },
    wasCancelled: true,
    refusal: 'InvalidInput',
  });
  expect([await names('Deployment', regretted), await names('ConfigMap', regretted)]).toEqual([[], []]);
});
