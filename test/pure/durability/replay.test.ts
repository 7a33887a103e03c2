import { readdirSync } from 'node:fs';
import { afterAll, expect, test } from '@jest/globals';
import { EncryptionCodec } from '../../../src/client/encryption.js';
import { FIXTURE_KEY, fixtureOf, readFixture, RELEASES } from '../../released/releases.js';

const { DefaultLogger, Runtime, Worker } = await globalThis.importNatively('@temporalio/worker');

const runtime = Runtime.install({
  logger: new DefaultLogger('ERROR', () => undefined),
  telemetryOptions: { logging: { filter: 'off' } },
});
afterAll(() => runtime.shutdown());

const textOf = (release, name) => readFixture(release, `histories/${name}`);

async function errorsOfReplaying(texts) {
  // A child's ID is made from its parent's, so each run is replayed under its own.
  const histories = Object.entries(texts).map(([name, text]) => {
    const history = JSON.parse(text);
    return { name, history, workflowId: history.events[0].workflowExecutionStartedEventAttributes.workflowId };
  });
  const errors = [];
  const dataConverter = { payloadCodecs: [new EncryptionCodec([FIXTURE_KEY])] };
  const options = { workflowBundle: { codePath: 'dist/workflow-bundle.js' }, dataConverter };
  for await (const { error } of Worker.runReplayHistories(options, histories)) errors.push(error?.message ?? 'none');
  return Object.fromEntries(histories.map(({ name }, index) => [name, errors[index]]));
}

test.each(RELEASES)(
  "today's workflows replay the histories of %s",
  async (release) => {
    // A Rollout's own run is not replayed but taken up, which has its own tests. Its children are replayed.
    const isRollout = (name) =>
      JSON.parse(textOf(release, name)).events[0].workflowExecutionStartedEventAttributes.workflowType.name ===
      'rollout';
    const names = readdirSync(fixtureOf(release, 'histories')).filter((name) => !isRollout(name));
    const forEach = (valueOf) => Object.fromEntries(names.map((name) => [name, valueOf(name)]));
    expect(await errorsOfReplaying(forEach((name) => textOf(release, name)))).toEqual(forEach(() => 'none'));
  },
  600_000,
);

test('a history that the workflows would not have made fails to replay', async () => {
  const changed = textOf('cb87e90', 'success.json').replace('"name":"deleteHelpers"', '"name":"deleteObjects"');
  expect(await errorsOfReplaying({ changed })).toEqual({ changed: expect.stringMatching(/nondetermin/i) });
});
