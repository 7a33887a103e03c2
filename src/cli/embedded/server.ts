import { PortInUse, startTemporal, type Temporal } from '../../sandbox/temporal.js';
import { startWorker, type RunningWorker, type WorkerOptions } from '../../worker.js';
import { installRuntime } from '../runtime.js';
import { note } from '../view/terminal.js';
import type { StateFolder } from './state.js';

/** The Temporal server of one release's database, and its worker. One process at a time runs them. */
export class EmbeddedServer {
  private worker?: RunningWorker;

  private constructor(
    private readonly temporal: Temporal,
    private readonly unlock: () => void,
  ) {}

  /** Returns nothing if another process is serving the database. No run goes on until `startWorker`. */
  static async tryStart(state: StateFolder): Promise<EmbeddedServer | undefined> {
    const unlock = state.tryLockDatabase();
    if (!unlock) return undefined;
    const options = { dbFile: state.database, log: note };
    // On the last server's port, so that the commands which were using that server reconnect.
    const port = Number(state.endpoint?.address.split(':')[1]) || undefined;
    const temporal = await startTemporal({ ...options, port }).catch((error: unknown) => {
      if (error instanceof PortInUse) return startTemporal(options);
      throw error;
    });
    state.publish(temporal);
    return new EmbeddedServer(temporal, unlock);
  }

  async startWorker(options: WorkerOptions): Promise<void> {
    installRuntime({ logLevel: 'error', logFormat: 'text' });
    this.worker = await startWorker({ ...options, address: this.temporal.address });
  }

  async stop(): Promise<void> {
    await this.worker?.stop();
    await this.temporal.stop();
    this.unlock();
  }
}
