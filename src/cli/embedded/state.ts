import { closeSync, existsSync, mkdirSync, openSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryLock } from 'fs-native-extensions';
import { ClusterAccess, type ReleaseName } from '../../client/cluster.js';
import type { KubeconfigSource } from '../../kube/credentials.js';
import { shortDigest } from '../../plan/names.js';

export interface Endpoint {
  address: string;
  uiUrl?: string;
}

type Unlock = () => void;

const RETRY_MS = 50;

/**
 * The files that the `--embedded` commands of one release share. Their locks are the kernel's, so a lock is free the
 * moment that its process ends, even by SIGKILL.
 */
export class StateFolder {
  private constructor(private readonly path: string) {}

  /** Found by cluster and release, so that the same command finds its run again. */
  static async of(name: ReleaseName, { kubeconfig, context }: KubeconfigSource): Promise<StateFolder> {
    const cluster = new ClusterAccess({ kubeconfig, context });
    const [release, identity] = [cluster.refer(name), (await cluster.identity()) ?? cluster.kube.server];
    cluster.close();
    const home = join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'falsework');
    const path = join(
      process.env.FALSEWORK_STATE || home,
      shortDigest(identity, 16),
      encodeURIComponent(`${release.namespace}.${release.name}`),
    );
    mkdirSync(path, { recursive: true, mode: 0o700 });
    return new StateFolder(path);
  }

  get database(): string {
    return join(this.path, 'temporal.db');
  }

  /** Where the database is being served, or was last. */
  get endpoint(): Endpoint | undefined {
    const file = join(this.path, 'endpoint.json');
    return existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as Endpoint) : undefined;
  }

  publish({ address, uiUrl }: Endpoint): void {
    const file = join(this.path, 'endpoint.json');
    writeFileSync(`${file}.new`, JSON.stringify({ address, uiUrl }), { flush: true });
    renameSync(`${file}.new`, file);
  }

  /** Commands take turns to start or stop a server or a run, so that none sees another's half done. */
  async exclusively<T>(task: () => Promise<T>): Promise<T> {
    let unlock;
    while (!(unlock = this.tryLock('turn'))) await sleep(RETRY_MS);
    return task().finally(unlock);
  }

  tryLockDatabase(): Unlock | undefined {
    return this.tryLock('database');
  }

  /** Holds until this process ends. Several processes may follow one run. */
  markFollowed(workflowId: string): void {
    this.tryLock(`run-${shortDigest(workflowId, 16)}`, { shared: true });
  }

  isFollowed(workflowId: string): boolean {
    const unlock = this.tryLock(`run-${shortDigest(workflowId, 16)}`);
    unlock?.();
    return !unlock;
  }

  private tryLock(name: string, options = { shared: false }): Unlock | undefined {
    const descriptor = openSync(join(this.path, `${name}.lock`), 'a+');
    if (tryLock(descriptor, options)) return () => closeSync(descriptor);
    closeSync(descriptor);
  }
}
