import type { Falsework } from '../client/client.js';
import type { ReleaseName } from '../client/cluster.js';
import type { RunHandle } from '../client/handle.js';
import { clientFor } from './connect.js';
import type { Flags } from './flags.js';

/**
 * Starts or finds a release's runs with `begin`, and gives them to `watch`. That is on the user's Temporal or, with
 * `--embedded`, on the release's own, where no worker may be running yet during `begin`.
 */
export async function withRuns<Runs extends RunHandle<unknown>[]>(
  flags: Flags,
  release: ReleaseName,
  begin: (client: Falsework) => Promise<Runs>,
  watch: (runs: Runs, client: Falsework) => Promise<void>,
): Promise<void> {
  if (!flags.embedded) {
    const client = await clientFor(flags);
    return watch(await begin(client), client);
  }
  const embedded = await (await import('./embedded/index.js')).Embedded.of(release, flags);
  try {
    const [runs, client] = await embedded.open(begin);
    await Promise.race([watch(runs, client), embedded.keepServed(client, runs)]);
  } finally {
    await embedded.close();
  }
}
