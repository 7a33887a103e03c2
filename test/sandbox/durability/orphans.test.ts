import { expect, jest, test } from '@jest/globals';
import { DefaultLogger } from '@temporalio/worker';
import { OrphanSweeper } from '../../../src/worker/orphans.js';
import { eventually, temporal, unique } from '../../support/index.js';

test('a worker lists workflows once, however long it runs', async () => {
  const list = jest.spyOn(temporal.workflow, 'list');
  // It asks about an open run in each round, which counts the rounds.
  const lookUp = jest.fn(async () => 'open' as const);
  const sweeper = new OrphanSweeper(temporal, unique('queue'), lookUp, new DefaultLogger('WARN'));
  sweeper.follow({ workflowId: 'open', runId: 'open' });

  const stop = new AbortController();
  const sweeping = sweeper.runUntil(stop.signal, 1);
  await eventually(() => expect(lookUp.mock.calls.length).toBeGreaterThan(10));
  stop.abort();
  await sweeping;
  expect(list).toHaveBeenCalledTimes(1);
});
