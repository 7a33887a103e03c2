import { existsSync } from 'node:fs';
import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
// The package's index takes most of a second to load, and only this module is needed.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../protocol/problems.js';
import { KubeconfigError } from './errors.js';

export interface KubeconfigSource {
  /** A file. By default `KUBECONFIG`, then `~/.kube/config`, then the pod's own account. */
  kubeconfig?: string;
  context?: string;
}

export interface Session {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  auth?: string | null;
}

const IN_CLUSTER_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';
const REFRESH_MS = 30_000;

/** Turns a kubeconfig into request headers and one keep-alive agent, and renews both as credentials rotate. */
export class Credentials {
  readonly server: URL;
  /** The context's namespace, if it sets one. */
  readonly namespace: string | undefined;
  private readonly source: KubeconfigSource;
  private config: KubeConfig;
  private current?: { session: Promise<Session>; expires: number };
  private pool?: { agent: Agent; certificates: string };

  constructor(source: KubeconfigSource) {
    this.config = load(source);
    // Reloads must not follow a `kubectl config use-context` to another cluster.
    this.source = { ...source, context: this.config.getCurrentContext() };
    this.server = new URL(this.config.getCurrentCluster()?.server ?? '');
    this.namespace = this.config.getContextObject(this.config.getCurrentContext())?.namespace;
  }

  session(): Promise<Session> {
    if (!this.current || this.current.expires < Date.now()) {
      this.current = { session: this.authenticate(), expires: Date.now() + REFRESH_MS };
      this.current.session.catch(() => (this.current = undefined));
    }
    return this.current.session;
  }

  /** After a 401: reads token files again and reruns credential plugins. */
  reload(): void {
    this.config = load(this.source);
    this.current = undefined;
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  private async authenticate(): Promise<Session> {
    const options: RequestOptions = {};
    await this.config.applyToHTTPSOptions(options);
    const certificates = JSON.stringify([options.ca, options.cert, options.key]);
    if (this.pool?.certificates !== certificates) {
      // The library makes the right agent for TLS and proxies, but one that opens a connection per request.
      const agent = Object.assign(options.agent as Agent, { keepAlive: true, maxFreeSockets: 64 });
      this.pool = { agent, certificates };
    }
    return { agent: this.pool.agent, headers: (options.headers ?? {}) as OutgoingHttpHeaders, auth: options.auth };
  }
}

function load({ kubeconfig, context }: KubeconfigSource): KubeConfig {
  const config = new KubeConfig();
  const named = kubeconfig ? [kubeconfig] : (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const files = (named.length > 0 ? named : [join(homedir(), '.kube', 'config')]).filter((file) => existsSync(file));
  if (files.length > 0) {
    for (const file of files) merge(config, file);
  } else if (named.length > 0) {
    throw new KubeconfigError(`The kubeconfig ${named.join(delimiter)} does not exist.`);
  } else if (existsSync(IN_CLUSTER_TOKEN)) {
    config.loadFromCluster();
  } else {
    throw new KubeconfigError('No kubeconfig was found. Set KUBECONFIG, or pass --kubeconfig.', true);
  }
  if (context) config.setCurrentContext(context);
  if (!config.getCurrentCluster()) {
    const known = config.getContexts().map(({ name }) => name);
    const wanted = config.getCurrentContext() ? `context "${config.getCurrentContext()}"` : 'current context';
    throw new KubeconfigError(
      `The kubeconfig ${files.join(delimiter)} has no ${wanted}. Its contexts: ${known.join(', ') || 'none'}.`,
    );
  }
  return config;
}

/** As in kubectl, the first file to define a name wins. */
function merge(config: KubeConfig, file: string): void {
  const next = new KubeConfig();
  try {
    next.loadFromFile(file);
  } catch (error) {
    // Later lines of a parser's message quote the file, which holds credentials.
    throw new KubeconfigError(`The kubeconfig ${file} cannot be read: ${messageOf(error).split('\n')[0]}`);
  }
  config.clusters.push(...next.clusters);
  config.users.push(...next.users);
  config.contexts.push(...next.contexts);
  config.currentContext ||= next.currentContext;
}
