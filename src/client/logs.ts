import type { ReleaseAccess } from '../engine/release-access.js';
import { followLogs, type LogLine } from '../inspect/logs.js';
import { readRelease } from '../inspect/releases.js';
import type { RunHandle } from './handle.js';

export interface LogOptions {
  /** With a step, all its workloads. Without one, the Jobs and Pods of every step. */
  step?: string;
  /** Follows this run, from when it has opened. By default, the release's last revision. */
  run?: RunHandle<unknown>;
  /** Follows the last revision's pods until this is aborted, from their last lines on. */
  until?: AbortSignal;
  onLine: (line: LogLine) => void;
}

const OPENING_POLL_MS = 250;
const LOCK_POLL_MS = 1000;
const TAIL_LINES = 200;

export function readLogs(access: ReleaseAccess, options: LogOptions): Promise<void> {
  return options.run ? followRun(access, options.run, options) : followLastRevision(access, options);
}

async function followLastRevision(access: ReleaseAccess, { step, until, onLine }: LogOptions): Promise<void> {
  const { record, last } = await readRelease(access);
  if (until)
    return followLogs(access, record, last, {
      step,
      onLine,
      tailLines: TAIL_LINES,
      hasEnded: () => Promise.resolve(until.aborted),
    });
  let checkedAt = 0;
  const hasEnded = async (): Promise<boolean> => {
    if (Date.now() - checkedAt < LOCK_POLL_MS) return false;
    checkedAt = Date.now();
    return (await access.lock.read())?.spec?.holderIdentity !== last.run.runId;
  };
  return followLogs(access, record, last, { step, onLine, hasEnded });
}

async function followRun(access: ReleaseAccess, run: RunHandle<unknown>, { step, onLine }: LogOptions): Promise<void> {
  let isOver = false;
  const end = (): boolean => (isOver = true);
  run.result().then(end, end);
  const hasEnded = (): Promise<boolean> => Promise.resolve(isOver);
  for (;;) {
    const isLastLook = await hasEnded();
    const { record } = await access.records.read();
    const revision = record.revisions.find((each) => each.run.runId === run.info.runId);
    if (revision) return followLogs(access, record, revision, { step, onLine, hasEnded, isNewOnly: true });
    if (isLastLook) return;
    await access.sleep(OPENING_POLL_MS);
  }
}
