import pLimit from 'p-limit';

/** One call queues no more requests than this, so that a large release takes turns with the others. */
const CONCURRENCY = 16;

/** After a failure it starts nothing more, and it returns only when nothing is in flight. */
export async function mapConcurrently<T, R>(items: Iterable<T>, task: (item: T) => Promise<R>): Promise<R[]> {
  const errors: unknown[] = [];
  const limit = pLimit(CONCURRENCY);
  const attempt = (item: T): Promise<R | undefined> | undefined =>
    errors.length > 0 ? undefined : task(item).catch((error: unknown) => void errors.push(error));
  const results = await Promise.all([...items].map((item) => limit(attempt, item)));
  if (errors.length > 0) throw errors[0];
  return results as R[];
}
