import type { RunRef } from '../protocol/failures.js';

/** Where `temporal server start-dev`, and our Compose file, serve the UI. */
const LOCAL_UI_PORT = 8233;

/** A run's page in the UI at `TEMPORAL_UI_URL`, in Temporal Cloud's, or in that of a local server on its usual port. */
export function runUrl({
  temporalAddress,
  temporalNamespace,
  workflowId,
  runId,
}: Omit<RunRef, 'startedAt'>): string | undefined {
  const [, localHost] = /^(localhost|127\.0\.0\.1):7233$/.exec(temporalAddress) ?? [];
  const cloud = /\.(tmprl\.cloud|api\.temporal\.io):\d+$/.test(temporalAddress)
    ? 'https://cloud.temporal.io'
    : undefined;
  const base =
    process.env.TEMPORAL_UI_URL?.replace(/\/$/, '') || cloud || (localHost && `http://${localHost}:${LOCAL_UI_PORT}`);
  const path = ['namespaces', temporalNamespace, 'workflows', workflowId, runId].map(encodeURIComponent);
  return base ? [base, ...path].join('/') : undefined;
}
