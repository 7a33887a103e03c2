import { setTimeout as sleep } from 'node:timers/promises';
import type { Falsework } from '../../client/client.js';
import type { ReleaseName } from '../../client/cluster.js';
import type { RunHandle } from '../../client/handle.js';
import { janitorId } from '../../protocol/workflows.js';
import { clientFor, clientOptionsOf, workerOptionsOf } from '../connect.js';
import type { Flags } from '../flags.js';
import { rootIdOf, terminateAbandoned } from './abandoned.js';
import { EmbeddedServer } from './server.js';
import { StateFolder } from './state.js';

const TAKEOVER_POLL_MS = 200;
const CLEANUP_MS = 20_000;

/**
 * Temporal and a worker for one release, without a server of the user's. The release's commands on this machine share
 * them: the first one runs them, and when it ends, for whatever reason, another takes over.
 */
export class Embedded {
  /** Set while this process is the one that serves. */
  private server?: EmbeddedServer;
  private address = '';
  private isClosed = false;
  private readonly cleanups: Promise<unknown>[] = [];

  private constructor(
    private readonly release: ReleaseName,
    private readonly flags: Flags,
    private readonly state: StateFolder,
  ) {}

  static async of(release: ReleaseName, flags: Flags): Promise<Embedded> {
    return new Embedded(release, flags, await StateFolder.of(release, flags));
  }

  /** `begin` starts or finds this command's runs. It is called before a worker could resume any other run. */
  open<Runs extends RunHandle<unknown>[]>(begin: (client: Falsework) => Promise<Runs>): Promise<[Runs, Falsework]> {
    return this.state.exclusively(async () => {
      this.server = await EmbeddedServer.tryStart(this.state);
      const { address = '', uiUrl } = this.state.endpoint ?? {};
      [this.address, process.env.TEMPORAL_UI_URL] = [address, uiUrl];
      const client = await clientFor(this.flags, { address });
      const runs = await begin(client);
      for (const { info } of runs) this.state.markFollowed(rootIdOf(info.workflowId));
      await this.resume(client, runs);
      return [runs, client];
    });
  }

  /** Takes over when the serving process ends. It settles only if this command's runs can no longer be reached. */
  async keepServed(client: Falsework, runs: RunHandle<unknown>[]): Promise<never> {
    while (!this.server && !this.isClosed) {
      await sleep(TAKEOVER_POLL_MS);
      await this.state.exclusively(async () => {
        if (this.isClosed) return;
        this.server = await EmbeddedServer.tryStart(this.state);
        if (this.state.endpoint?.address !== this.address)
          throw new Error(`Another program took the embedded Temporal's port, ${this.address}. Run the command again.`);
        if (this.server) await this.resume(client, runs);
      });
    }
    return new Promise(() => undefined);
  }

  async close(): Promise<void> {
    await Promise.race([Promise.all(this.cleanups), sleep(CLEANUP_MS)]);
    this.isClosed = true;
    await this.state.exclusively(async () => this.server?.stop());
  }

  /** Lets the runs of live commands go on, and no others. */
  private async resume(client: Falsework, runs: RunHandle<unknown>[]): Promise<void> {
    const ours = runs.map(({ info }) => info);
    const server = { ...(await clientOptionsOf(this.flags)), address: this.address };
    const terminated = await terminateAbandoned(server, this.state, ours);
    await this.server?.startWorker(await workerOptionsOf(this.flags));
    const cleanup = async (runId: string): Promise<unknown> =>
      (await client.find(this.release, janitorId(runId)))?.result();
    this.cleanups.push(Promise.allSettled(terminated.map(cleanup)));
  }
}
