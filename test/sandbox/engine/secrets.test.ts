import { expect, test } from '@jest/globals';
import {
  cli,
  configMap,
  deployment,
  fileWith,
  get,
  job,
  kube,
  launchWorker,
  plan,
  secret,
  setPodRules,
  step,
  temporal,
  unique,
} from '../../support/index.js';

/** Every string and payload in a history, with the payloads decoded. */
function textOf(value) {
  if (ArrayBuffer.isView(value)) return Buffer.from(value).toString();
  return typeof value === 'object' && value !== null ? Object.values(value).map(textOf).join('\n') : String(value);
}

test('no secret value reaches the history, the logs or the terminal, in any encoding', async () => {
  const namespace = unique();
  const values = {
    literal: 'literal-p@ss/word',
    encoded: 'encoded-p@ss/word',
    parameter: 'parameter-p@ss/word',
    referred: 'referred-p@ss/word',
  };
  await setPodRules(namespace, []);
  await kube.create({ ...secret('theirs', { key: values.referred }), metadata: { name: 'theirs', namespace } });
  const keys = {
    ...secret('keys', {
      literal: values.literal,
      parameter: '${params.token}',
      referred: { secretKeyRef: { name: 'theirs', key: 'key' } },
      generated: { generate: {} },
    }),
    data: { encoded: btoa(values.encoded) },
  };
  const web = deployment('web', { container: { env: [{ name: 'TOKEN', value: '${params.token}' }] } });
  const outputs = {
    env: {
      from: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
      value: 'self.spec.template.spec.containers[0].env',
    },
  };
  const file = (...steps) =>
    fileWith(
      plan(namespace, [step('app', [keys, web]), ...steps], { parameters: { token: { secret: true } }, outputs }),
    );
  const worker = await launchWorker({ args: ['--log-level', 'debug'] });
  const given = ['--set', `token=${values.parameter}`];
  const deploy = (path) => cli(['deploy', path, '--task-queue', worker.taskQueue, ...given]);

  const succeeded = await deploy(file());
  values.generated = atob((await get('Secret', namespace, 'keys')).data.generated);
  const forms = Object.values(values).flatMap((value) => [
    value,
    btoa(value),
    encodeURIComponent(value),
    Buffer.from(value).toString('hex'),
  ]);
  await setPodRules(namespace, [
    {
      match: '^leaky',
      fail: 'exit',
      logs: `about to leak\n${Object.values(values)
        .map((value, at) => forms.slice(at * 4, at * 4 + 4).join(' '))
        .join('\n')}`,
    },
  ]);
  const failed = await deploy(file(step('leak', [job('leaky')], { needs: ['app'] })));
  const refused = await deploy(file(step('bad', [configMap('bad', {}, { labels: { token: '${params.token}' } })])));
  const input = await cli(['input', file(), ...given]);
  expect([succeeded, failed, refused, input].map(({ code }) => code)).toEqual([0, 1, 2, 0]);
  expect(failed.stderr).toContain('about to leak');

  const histories = [];
  for await (const { workflowId, runId } of temporal.workflow.list({ query: `TaskQueue = "${worker.taskQueue}"` })) {
    histories.push(textOf(await temporal.workflow.getHandle(workflowId, runId).fetchHistory()));
  }
  expect(histories.join()).toContain('about to leak');
  expect(worker.output.stderr).toContain(`"release":"${namespace}/app"`);
  const everything = [...histories, textOf([succeeded, failed, refused, input, worker.output])].join('\n');
  expect(forms.filter((form) => everything.includes(form))).toEqual([]);
});
