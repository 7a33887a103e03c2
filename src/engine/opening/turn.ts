import { Busy, Superseded, type RunRef } from '../../protocol/failures.js';
import { hasExpired, holderOf } from '../../release/lock.js';
import type { Order, RunLookup } from '../contract.js';
import type { Session } from '../session.js';

const POLL_MS = { first: 50, longest: 1000 };

/** Returns when the lock is free or is this run's, and says which, or that another run has been in between. */
export async function awaitTurn(
  session: Session,
  { verb, options }: Order,
  run: RunRef,
  lookUp: RunLookup,
): Promise<'free' | 'held' | 'waited'> {
  const { ifBusy = verb === 'rollback' ? 'supersede' : 'fail' } = options;
  for (let round = 0; ; round++) {
    const lease = await session.lock.read();
    if (!lease) return round === 0 ? 'free' : 'waited';
    const holder = holderOf(lease);
    if (holder.runId === run.runId) return 'held';
    const state = await lookUp(holder);
    if (state === 'closed' || (state !== 'open' && hasExpired(lease))) {
      await session.lock.break(lease);
    } else if (state !== 'cleaning-up') {
      if (ifBusy === 'fail') throw new Busy(holder);
      if (ifBusy === 'supersede' && holder.startedAt > run.startedAt) {
        throw new Superseded(`A later run, workflow ${holder.workflowId}, holds the release.`);
      }
      if (ifBusy === 'supersede') await session.lock.ask(lease, run);
    }
    session.call.report?.(`waiting for workflow ${holder.workflowId} to ${ifBusy === 'supersede' ? 'stop' : 'end'}`);
    await session.sleep(Math.min(POLL_MS.longest, POLL_MS.first * 1.3 ** round));
  }
}
