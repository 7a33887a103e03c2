import type { NativeConnection } from '@temporalio/worker';
import { RELEASE_ATTRIBUTE } from '../protocol/workflows.js';

const KEYWORD = 2;
const RECHECK_MS = 30_000;

/** Registers our search attribute where that is allowed, and returns a way to ask whether it can be used. */
export async function offerSearchAttribute(
  connection: NativeConnection,
  namespace: string,
): Promise<() => Promise<boolean>> {
  // A query, since an operator may have registered it where we may not even list attributes.
  const probe = (): Promise<boolean> =>
    connection.workflowService.countWorkflowExecutions({ namespace, query: `${RELEASE_ATTRIBUTE} = "-"` }).then(
      () => true,
      () => false,
    );
  let [isUsable, checkedAt] = [await probe(), 0];
  if (!isUsable) {
    const request = { namespace, searchAttributes: { [RELEASE_ATTRIBUTE]: KEYWORD } };
    await connection.operatorService.addSearchAttributes(request).catch(() => undefined);
  }
  return async () => {
    if (!isUsable && Date.now() - checkedAt > RECHECK_MS) [isUsable, checkedAt] = [await probe(), Date.now()];
    return isUsable;
  };
}
