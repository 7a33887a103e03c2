import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from '@jest/globals';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';

const NAMES = ['success', 'failure', 'cancellation', 'approval', 'rollback', 'destroy', 'janitor'];

const runtime = Runtime.install({
  logger: new DefaultLogger('ERROR', () => undefined),
  telemetryOptions: { logging: { filter: 'off' } },
});
afterAll(() => runtime.shutdown());

const textOf = (name) => readFileSync(`test/histories/${name}.json`, 'utf8');

async function errorsOfReplaying(texts) {
  const histories = Object.entries(texts).map(([workflowId, text]) => ({ workflowId, history: JSON.parse(text) }));
  const errors = {};
  const options = { workflowBundle: { codePath: 'dist/workflow-bundle.js' } };
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories))
    errors[workflowId] = error?.message ?? 'none';
  return errors;
}

const forEach = (valueOf) => Object.fromEntries(NAMES.map((name) => [name, valueOf(name)]));

test("today's workflows replay the recorded histories", async () => {
  expect(await errorsOfReplaying(forEach(textOf))).toEqual(forEach(() => 'none'));
});

test('a history that the workflows would not have made fails to replay', async () => {
  const changed = textOf('success').replace('"name":"deleteHelpers"', '"name":"deleteObjects"');
  expect(await errorsOfReplaying({ changed })).toEqual({ changed: expect.stringMatching(/nondetermin/i) });
});
