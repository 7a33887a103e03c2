import type { RunRef } from '../protocol/failures.js';
import { WAITING_QUERY } from '../protocol/workflows.js';

type Server = Pick<RunRef, 'temporalAddress' | 'temporalNamespace'>;

/** Where `temporal server start-dev`, and our Compose file, serve the UI. */
const LOCAL_UI_PORT = 8233;

export function runUrl(run: Omit<RunRef, 'startedAt'>): string | undefined {
  const list = workflowsUrl(run);
  return list && [list, ...[run.workflowId, run.runId].map(encodeURIComponent)].join('/');
}

/** The UI keeps saved queries in the browser, and offers to save one that a link names. */
export function waitingRunsUrl(server: Server): string | undefined {
  const list = workflowsUrl(server);
  return (
    list && `${list}?${new URLSearchParams({ query: WAITING_QUERY, savedQuery: 'Waiting for a person' }).toString()}`
  );
}

/** In the UI at `TEMPORAL_UI_URL`, in Temporal Cloud's, or in that of a local server on its usual port. */
function workflowsUrl({ temporalAddress, temporalNamespace }: Server): string | undefined {
  const [, localHost] = /^(localhost|127\.0\.0\.1):7233$/.exec(temporalAddress) ?? [];
  const cloud = /\.(tmprl\.cloud|api\.temporal\.io):\d+$/.test(temporalAddress)
    ? 'https://cloud.temporal.io'
    : undefined;
  const base =
    process.env.TEMPORAL_UI_URL?.replace(/\/$/, '') || cloud || (localHost && `http://${localHost}:${LOCAL_UI_PORT}`);
  return base ? `${base}/namespaces/${encodeURIComponent(temporalNamespace)}/workflows` : undefined;
}
