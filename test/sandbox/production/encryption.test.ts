import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { findTool } from '../../../src/sandbox/tools/find.js';
import {
  cli,
  clientOf,
  configMap,
  eventually,
  failureOf,
  fileWith,
  folderWith,
  job,
  launch,
  launchCli,
  launchWorker,
  plan,
  step,
  stepIn,
  temporal,
  unique,
} from '../../support/index.js';
import { expectTidy, heldPlan, workflowOf } from '../durability/support.js';
import { admit, apply, installOurs, launchOperator, reaches, runsOf } from '../operator/support.js';

const [older, newer] = [randomBytes(32).toString('base64'), randomBytes(32).toString('base64')];
const withKeys = (...keys) => ({ FALSEWORK_PAYLOAD_KEYS: keys.join() });

/** Protobuf messages as Temporal stores them. Any plain text shows in these bytes. */
const bytesOf = (...messages) => messages.map((each) => Buffer.from(each.constructor.encode(each).finish())).join();
const storedOf = async (workflow) => bytesOf(...(await workflow.fetchHistory()).events);

test.concurrent('Temporal holds nothing of a run in plain, and the codec server reads it all', async () => {
  const env = withKeys(newer);
  const { namespace, input, lift } = await heldPlan();
  const failing = job('migrate', { sim: { fail: 'exit', logs: 'confidential log' } });
  input.spec.steps.push(step('last', [configMap('conf', { key: 'confidential input' }), failing], { needs: ['web'] }));
  const { taskQueue, output } = await launchWorker({ env });
  const run = await clientOf({ taskQueue, temporal, payloadKeys: [newer] }).startDeploy(input);
  const workflow = workflowOf(run);

  await stepIn(run, 'web', 'running', /0 of 1 ready/);
  const described = bytesOf((await workflow.describe()).raw);
  const { workflowId, runId } = run.info;
  const answers = ['progress', '__temporal_workflow_metadata'].map((queryType) =>
    temporal.workflowService.queryWorkflow({ namespace: 'default', execution: { workflowId }, query: { queryType } }),
  );
  const answered = bytesOf(...(await Promise.all(answers)));
  await lift();
  expect((await failureOf(run.result())).message).toContain('confidential log');
  const janitor = temporal.workflow.getHandle(`janitor-${runId}`);
  await eventually(async () => expect((await janitor.describe()).status.name).toBe('COMPLETED'));

  for (const seen of [described, answered, await storedOf(workflow), await storedOf(janitor)]) {
    expect(seen).toContain('falsework-aes-256-gcm');
    expect(seen).not.toMatch(new RegExp(`confidential|Deployment web|0 of 1|migrate|deploy ${namespace}|Cleans up`));
  }
  expect(output.stderr).not.toContain(newer);
  const keyless = await clientOf({ temporal }).find(run.info.release, workflowId);
  expect((await failureOf(keyless.result())).message).toContain('FALSEWORK_PAYLOAD_KEYS');

  const server = launchCli(['codec-server', '--listen', '127.0.0.1:0'], {
    env: { ...withKeys(older, newer), FALSEWORK_CODEC_TOKEN: 'token' },
  });
  await server.says('ready at');
  const codec = ['--codec-endpoint', /http:\S+/.exec(server.output.stderr)[0], '--codec-auth', 'Bearer token'];
  const show = launch(await findTool('temporal'), ['workflow', 'show', '-w', workflowId, '-o', 'json', ...codec]);
  const shown = (await show.ended).stdout.replace(/"data":\s*"(.*?)"/g, (_all, data) => atob(data));
  expect(shown).toMatch(/confidential input[^]*confidential log/);
});

test.concurrent(
  'an open run outlasts the start of encryption, and a rotation that the operator takes part in',
  async () => {
    const [namespace, operated] = [unique(), unique()];
    const steps = [
      step('one', [configMap('one')], { approval: true }),
      step('two', [configMap('two')], { approval: true, needs: ['one'] }),
    ];
    const plain = await launchWorker();
    const { taskQueue } = plain;
    const run = await clientOf({ taskQueue, payloadKeys: [] }).startDeploy(plan(namespace, steps));
    const approve = async (name, env) => {
      const following = await clientOf({ payloadKeys: [older, newer] }).find(run.info.release, run.info.workflowId);
      await stepIn(following, name, 'approval');
      expect(await cli(['approve', 'app', name, '-n', namespace, '--task-queue', taskQueue], { env })).toMatchObject({
        code: 0,
      });
      return following;
    };
    await stepIn(run, 'one', 'approval');
    await plain.kill('SIGTERM');
    const first = await launchWorker({ taskQueue, env: withKeys(older) });
    await stepIn(await approve('one', withKeys(older)), 'two', 'approval');
    await first.kill('SIGTERM');

    const env = withKeys(newer, older);
    await Promise.all([launchWorker({ taskQueue, env }), installOurs('Plan'), admit(operated)]);
    expect(await (await approve('two', env)).result()).toMatchObject({ revision: 1 });
    await expectTidy(namespace, 'succeeded');

    await launchOperator([operated], ['--task-queue', taskQueue], env);
    const resource = await apply(plan(operated, [step('app', [configMap('conf', { key: 'confidential' })])]));
    await reaches(resource, 'Ready');
    const { workflowId } = await eventually(async () => (await runsOf(resource)).reduce((first) => first));
    expect(await storedOf(temporal.workflow.getHandle(workflowId))).not.toContain('confidential');
  },
);

test.concurrent("a user's codec, converter and interceptors are used, beside encryption, with --embedded", async () => {
  const folder = folderWith({
    'workflow.js': `export const interceptors = () => ({
      inbound: [{ execute: async (input, next) => ({ ...(await next(input)), intercepted: true }) }],
    });`,
    'converter.cjs': `exports.payloadConverter = {
      toPayload: (value) => ({ metadata: { encoding: new TextEncoder().encode('ours') }, data: new TextEncoder().encode(JSON.stringify({ value })) }),
      fromPayload: ({ data }) => JSON.parse(new TextDecoder().decode(data)).value,
    };`,
    'options.mjs': `const saying = (word) => (input, next) => (console.error('used', word), next(input));
      const encode = async (payloads) => (console.error('used codec on', String(Buffer.from(payloads[0]?.metadata.encoding ?? ''))), payloads);
      export const dataConverter = {
        payloadConverterPath: import.meta.dirname + '/converter.cjs',
        payloadCodecs: [{ encode, decode: async (payloads) => payloads }],
      };
      export const clientInterceptors = { workflow: [{ startWithDetails: saying('client') }] };
      export const workerInterceptors = {
        activity: [() => ({ inbound: { execute: saying('activity') } })],
        workflowModules: [import.meta.dirname + '/workflow.js'],
      };`,
  });
  const state = folderWith();
  const env = { ...withKeys(newer), FALSEWORK_STATE: state, FALSEWORK_TEMPORAL_OPTIONS: join(folder, 'options.mjs') };
  const file = fileWith(plan(unique(), [step('app', [configMap('conf', { key: 'confidential' })])]));
  const { stdout, stderr } = await cli(['deploy', file, '--embedded', '-o', 'json'], { env });
  for (const word of ['client', 'activity', 'codec on ours']) expect(stderr).toContain(`used ${word}`);
  expect(JSON.parse(stdout)).toMatchObject({ revision: 1, intercepted: true });

  const files = readdirSync(state, { recursive: true }).filter((name) => name.includes('temporal.db'));
  const database = files.map((name) => readFileSync(join(state, name), 'latin1')).join();
  expect([database.includes('falsework-aes-256-gcm'), database.includes('confidential')]).toEqual([true, false]);
});

test.each([
  [['worker'], withKeys('short'), 'key 1 is not 32 bytes'],
  [['operator'], withKeys(newer, 'short'), 'key 2 is not 32 bytes'],
  [['codec-server'], withKeys(), 'FALSEWORK_PAYLOAD_KEYS is not set'],
  [['codec-server', '--listen', ':0'], withKeys(newer), 'Set FALSEWORK_CODEC_TOKEN'],
  [['codec-server', '--allow-origin', '*'], withKeys(newer), 'must be one address'],
  [
    ['list'],
    { FALSEWORK_TEMPORAL_OPTIONS: fileWith('export const converter = {}', 'own.mjs') },
    'it exports converter',
  ],
])('%j refuses a bad setting at once', async (args, env, message) => {
  expect(await cli(args, { env })).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test.concurrent('a client without keys starts nothing on a queue whose workers have them', async () => {
  const { taskQueue } = await launchWorker({ env: { FALSEWORK_PAYLOAD_KEYS: randomBytes(32).toString('base64') } });
  const [namespace, keyless] = [unique(), clientOf({ taskQueue })];
  const request = { workflowId: unique() };
  const { message } = await failureOf(keyless.deploy(plan(namespace, [step('app', [configMap('app')])]), request));
  expect(message).toMatch(/encrypt, so nothing was started; set FALSEWORK_PAYLOAD_KEYS/);
  expect(await keyless.find({ name: 'app', namespace }, request.workflowId)).toBeUndefined();
});
