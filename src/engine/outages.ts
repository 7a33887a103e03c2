import { ApiError, hasCode, isTransient } from '../kube/errors.js';
import { refuse } from '../protocol/problems.js';
import type { ReleaseAccess } from './release-access.js';

const RETRY_MS = 250;
const PATIENCE_MS = { webhook: 8000, other: 30_000 };

/**
 * For the work before and after a run's steps, which has no timeout. An outage of the API server is thrown, for
 * Temporal to retry without limit. An error that lasts while the API server is ready becomes a refusal.
 */
export async function whileServerAnswers<T>(
  access: ReleaseAccess,
  task: () => Promise<T>,
  namespaceMs = 0,
): Promise<T> {
  for (let since: number | undefined; ; await access.sleep(RETRY_MS)) {
    try {
      return await task();
    } catch (error) {
      if (!isTransient(error) || (error instanceof ApiError && error.isOutage)) throw error;
      const { isNamespaceTerminating, webhook } = error instanceof ApiError ? error : ({} as Partial<ApiError>);
      const patienceMs = isNamespaceTerminating ? namespaceMs : PATIENCE_MS[webhook ? 'webhook' : 'other'];
      const cause = isNamespaceTerminating
        ? `Namespace ${access.release.namespace} is still being deleted`
        : error.message;
      since ??= Date.now();
      if (Date.now() - since >= patienceMs) {
        if (!(await access.worker.isReady().catch((refusal: unknown) => hasCode(refusal, 403, 404)))) throw error;
        refuse(cause);
      }
      access.call.report?.(`retrying: ${cause}`);
    }
  }
}
