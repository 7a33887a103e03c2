import { readFile } from 'node:fs/promises';
import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../protocol/problems.js';
import { ApiError } from './errors.js';
import { loadKubeconfig, type FullUser, type KubeconfigSource } from './kubeconfig.js';

export type { KubeconfigSource };

export interface Session {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  auth?: string | null;
}

/** Longer than the 30 s that an admission webhook may take. */
export const SILENCE_MS = 35_000;
const REFRESH_MS = 30_000;
/** Long enough for a plugin that has its user sign in with a browser. */
const PLUGIN_MS = 180_000;

/** Turns a kubeconfig into request headers and one keep-alive agent, and renews both as credentials rotate. */
export class Credentials {
  readonly server: URL;
  /** The context's namespace, if it sets one. */
  readonly namespace: string | undefined;
  readonly context: string;
  private readonly source: KubeconfigSource;
  private config: KubeConfig;
  private current?: { session: Promise<Session>; expires: number; settled?: Session };
  private pool?: { agent: Agent; certificates: string };

  constructor(source: KubeconfigSource) {
    this.config = loadKubeconfig(source);
    // Reloads must not follow a `kubectl config use-context` to another cluster.
    this.context = this.config.getCurrentContext();
    this.source = { ...source, context: this.context };
    this.server = new URL(this.config.getCurrentCluster()?.server ?? '');
    this.namespace = this.config.getContextObject(this.context)?.namespace;
  }

  session(): Promise<Session> {
    if (this.current && this.current.expires > Date.now()) return this.current.session;
    const stuck = sleep(PLUGIN_MS, undefined, { ref: false }).then(() => Promise.reject(new Error('it took too long')));
    const session = Promise.race([this.authenticate(), stuck]).then(
      (settled) => {
        this.current = { session, settled, expires: Date.now() + REFRESH_MS };
        return settled;
      },
      (cause: unknown) => {
        this.current = undefined;
        const message = `cannot get credentials for ${this.server.origin}: ${reasonOf(cause)}`;
        throw new ApiError(0, { message }, { cause });
      },
    );
    this.current = { session, expires: Infinity };
    return session;
  }

  /** After a 401: reads token files again and reruns credential plugins, once for all the requests that were refused. */
  reject(session: Session): void {
    if (this.current?.settled !== session) return;
    this.current = undefined;
    try {
      const config = loadKubeconfig(this.source);
      // Credentials that are now meant for another server must not be sent to this one.
      if (config.getCurrentCluster()?.server === this.config.getCurrentCluster()?.server) this.config = config;
    } catch {
      // The file is being rewritten. The next refusal reads it again.
    }
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  private async authenticate(): Promise<Session> {
    // On the agent, the timeout also covers a proxy that never answers, and closes idle connections.
    const options: RequestOptions = { timeout: SILENCE_MS };
    await this.config.applyToHTTPSOptions(options);
    const certificates = JSON.stringify([options.ca, options.cert, options.key]);
    if (this.pool?.certificates !== certificates) {
      // The library makes the right agent for TLS and proxies, but one that opens a connection per request.
      const agent = Object.assign(options.agent as Agent, { keepAlive: true, maxFreeSockets: 64 });
      this.pool = { agent, certificates };
    }
    const user: FullUser | null = this.config.getCurrentUser();
    const headers = {
      ...(options.headers as OutgoingHttpHeaders),
      ...(user?.tokenFile && { Authorization: `Bearer ${(await readFile(user.tokenFile, 'utf8')).trim()}` }),
      ...(user?.['as-groups'] && { 'Impersonate-Group': user['as-groups'] }),
    };
    return { agent: this.pool.agent, headers, auth: options.auth };
  }
}

/** A parser's message quotes what the plugin printed, which may be a token. */
function reasonOf(error: unknown): string {
  return (error as Error).name === 'SyntaxError'
    ? 'the plugin did not print an ExecCredential'
    : messageOf(error).trim();
}
