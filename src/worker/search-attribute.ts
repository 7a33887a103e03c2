import type { NativeConnection } from '@temporalio/worker';
import { RELEASE_ATTRIBUTE, SUMMARY_ATTRIBUTE, WAITING_ATTRIBUTE } from '../protocol/workflows.js';

const KEYWORD = 2;
const RECHECK_MS = 30_000;

/** Registers our search attributes where that is allowed, and returns a way to ask which can be used. */
export async function offerSearchAttributes(
  connection: NativeConnection,
  namespace: string,
): Promise<() => Promise<string[]>> {
  const offered = new Map<string, () => Promise<boolean>>();
  for (const name of [RELEASE_ATTRIBUTE, SUMMARY_ATTRIBUTE, WAITING_ATTRIBUTE])
    offered.set(name, await offer(connection, namespace, name));
  return async () =>
    (await Promise.all([...offered].map(async ([name, isUsable]) => ((await isUsable()) ? [name] : [])))).flat();
}

async function offer(connection: NativeConnection, namespace: string, name: string): Promise<() => Promise<boolean>> {
  // A query, since an operator may have registered it where we may not even list attributes.
  const probe = (): Promise<boolean> =>
    connection.workflowService.countWorkflowExecutions({ namespace, query: `${name} = "-"` }).then(
      () => true,
      () => false,
    );
  let [isUsable, checkedAt] = [await probe(), 0];
  if (!isUsable) {
    const request = { namespace, searchAttributes: { [name]: KEYWORD } };
    await connection.operatorService.addSearchAttributes(request).catch(() => undefined);
  }
  return async () => {
    if (!isUsable && Date.now() - checkedAt > RECHECK_MS) [isUsable, checkedAt] = [await probe(), Date.now()];
    return isUsable;
  };
}
