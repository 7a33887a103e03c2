import { Session } from 'node:inspector';
import { performance } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';

const LOOK_MS = 10_000;
const IDLE_SHARE = 0.05;
const WORTHWHILE_BYTES = 32 * 2 ** 20;

/** V8 collects as it allocates, so a process that falls quiet would keep the memory of its busiest moment. */
export function releaseMemoryWhenIdle(): void {
  const heapSize = (): number => getHeapStatistics().total_physical_size;
  let settled = heapSize();
  let since = performance.eventLoopUtilization();
  setInterval(() => {
    const isIdle = performance.eventLoopUtilization(since).utilization < IDLE_SHARE;
    since = performance.eventLoopUtilization();
    if (!isIdle || heapSize() < settled + WORTHWHILE_BYTES) return;
    // In this process only: it opens no port.
    const session = new Session();
    session.connect();
    session.post('HeapProfiler.collectGarbage', () => {
      settled = heapSize();
      setImmediate(() => session.disconnect());
    });
  }, LOOK_MS).unref();
}
