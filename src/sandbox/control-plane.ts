import { existsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Kube } from '../kube/kube.js';
import { writeAccess, type Access } from './access.js';
import { bareEnvironment, Daemon, type Log } from './daemon.js';
import {
  apiServerFlags,
  controllerManagerFlags,
  ETCD_FLAGS,
  ETCD_SOCKET,
  SCHEDULER_CONFIG_FILE,
  SCHEDULER_FLAGS,
  schedulerConfig,
} from './flags.js';
import { despitePortClashes, freePort } from './ports.js';
import { makeScratch, type Scratch } from './scratch.js';
import { findTool } from './tools/find.js';

type Part = 'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler';

export interface ControlPlaneOptions {
  controllers: boolean;
  /** More arguments for the API server. They come last, and so override ours. */
  apiServerArgs?: string[];
  /** The scheduler's plugins that are not to run. */
  disabledPlugins?: string[];
  /** More environment for every part. */
  env?: Record<string, string>;
  log?: Log;
}

const DEFAULT_NAMESPACE = { apiVersion: 'v1', kind: 'Namespace', name: 'default' };
const DEFAULT_ACCOUNT = { apiVersion: 'v1', kind: 'ServiceAccount', name: 'default', namespace: 'default' };

/** etcd, the API server, the controller manager and the scheduler, in a directory of their own. */
export class ControlPlane {
  readonly kube: Kube;
  private readonly daemons = new Map<Part, Daemon>();

  private constructor(
    readonly access: Access,
    private readonly scratch: Scratch,
    private readonly options: ControlPlaneOptions,
  ) {
    this.kube = Kube.connect({ kubeconfig: access.kubeconfig });
  }

  static start(options: ControlPlaneOptions): Promise<ControlPlane> {
    return despitePortClashes(async () => {
      const port = await freePort();
      const scratch = await makeScratch(join(tmpdir(), 'falsework-sandbox-'));
      const plane = new ControlPlane(await writeAccess(scratch.path, port), scratch, options);
      try {
        await plane.startEtcd();
        await plane.startApiServer();
        if (options.controllers) await plane.startControllers();
        return plane;
      } catch (error) {
        await plane.stop();
        throw error;
      }
    });
  }

  async restartApiServer(): Promise<void> {
    await this.halt('kube-apiserver');
    await this.startApiServer();
  }

  async stop(): Promise<void> {
    this.kube.close();
    await Promise.all([...this.daemons.keys()].map((part) => this.halt(part)));
    await this.scratch.remove();
  }

  private async startEtcd(): Promise<void> {
    const etcd = await this.launch('etcd', ETCD_FLAGS);
    await etcd.until(() => existsSync(join(this.access.directory, ETCD_SOCKET)));
  }

  private async startApiServer(): Promise<void> {
    const flags = [...apiServerFlags(this.access), ...(this.options.apiServerArgs ?? [])];
    const server = await this.launch('kube-apiserver', flags);
    await server.until(() => existsSync(this.access.keyFile));
    await server.until(() => this.kube.isReady());
    await server.until(() => this.kube.get(DEFAULT_NAMESPACE));
  }

  private async startControllers(): Promise<void> {
    const manager = await this.launch('kube-controller-manager', controllerManagerFlags(this.access));
    const config = schedulerConfig(this.access, this.options.disabledPlugins);
    writeFileSync(join(this.access.directory, SCHEDULER_CONFIG_FILE), JSON.stringify(config));
    const scheduler = await this.launch('kube-scheduler', SCHEDULER_FLAGS);
    await manager.until(() => this.kube.get(DEFAULT_ACCOUNT));
    await scheduler.until(() => scheduler.output);
  }

  private async launch(part: Part, flags: string[]): Promise<Daemon> {
    const program = await findTool(part, { log: this.options.log });
    // Without this, etcd 3.4 refuses to run on arm64.
    const env = { ...bareEnvironment(), ...this.options.env, ETCD_UNSUPPORTED_ARCH: process.arch };
    const daemon = new Daemon(program, flags, { cwd: this.access.directory, env });
    this.daemons.set(part, daemon);
    void daemon.ended.then(() => {
      if (this.daemons.get(part) === daemon) this.options.log?.(daemon.failure('has ended').message);
    });
    return daemon;
  }

  private async halt(part: Part): Promise<void> {
    const daemon = this.daemons.get(part);
    this.daemons.delete(part);
    await daemon?.stop();
  }
}
