import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
// The package's index takes most of a second to load, and only this module is needed.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { load as parse } from 'js-yaml';
import { messageOf } from '../protocol/problems.js';
import { KubeconfigError } from './errors.js';
import { proxyFor } from './proxy.js';

export interface KubeconfigSource {
  /** A file. By default `KUBECONFIG`, then `~/.kube/config`, then the pod's own account. */
  kubeconfig?: string;
  context?: string;
}

/** What kubectl reads of a user, and the library does not. */
export interface UserExtras {
  tokenFile?: string;
  'as-groups'?: string[];
  exec?: { command: string; apiVersion?: string; env?: object[] | null; provideClusterInfo?: boolean };
}

export type FullUser = Omit<User, 'exec'> & UserExtras;

const IN_CLUSTER_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

export function loadKubeconfig({ kubeconfig, context }: KubeconfigSource): KubeConfig {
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
  const cluster = config.getCurrentCluster();
  if (!cluster) {
    const known = config.getContexts().map(({ name }) => name);
    const wanted = config.getCurrentContext() ? `context "${config.getCurrentContext()}"` : 'current context';
    throw new KubeconfigError(
      `The kubeconfig ${files.join(delimiter)} has no ${wanted}. Its contexts: ${known.join(', ') || 'none'}.`,
    );
  }
  const server = URL.parse(cluster.server);
  if (!server || !/^https?:$/.test(server.protocol)) {
    const where = `The kubeconfig ${files.join(delimiter)} gives cluster "${cluster.name}"`;
    throw new KubeconfigError(`${where} a server that is not an http or https URL.`);
  }
  Object.assign(cluster, {
    proxyUrl: cluster.proxyUrl ?? proxyFor(server, process.env),
    // The library refuses plain HTTP, as `kubectl proxy` serves it, without this.
    skipTLSVerify: cluster.skipTLSVerify || server.protocol === 'http:',
  });
  informPlugin(config.getCurrentUser(), cluster);
  return config;
}

/** As in kubectl, the first file to define a name wins, and paths are relative to the file that holds them. */
function merge(config: KubeConfig, file: string): void {
  const next = new KubeConfig();
  try {
    const content = parse(readFileSync(file, 'utf8'));
    if (content === undefined || content === null) return;
    next.loadFromFile(file);
    const { users } = content as { users?: { user?: UserExtras }[] };
    next.users.forEach((user: FullUser, index) => {
      const { tokenFile, 'as-groups': groups } = users?.[index]?.user ?? {};
      Object.assign(user, { tokenFile: tokenFile && resolve(dirname(file), tokenFile), 'as-groups': groups });
      if (user.exec?.command.includes('/')) user.exec.command = resolve(dirname(file), user.exec.command);
    });
  } catch (error) {
    // Later lines of a parser's message quote the file, which holds credentials.
    throw new KubeconfigError(`The kubeconfig ${file} cannot be read: ${messageOf(error).split('\n')[0]}`);
  }
  config.clusters.push(...next.clusters);
  config.users.push(...next.users);
  config.contexts.push(...next.contexts);
  config.currentContext ||= next.currentContext;
}

/** Credential plugins learn from this variable which version to answer in, and that nobody can be prompted. */
function informPlugin(user: FullUser | null, { server, caData, caFile, tlsServerName }: Cluster): void {
  const exec = user?.exec;
  if (!exec) return;
  const cluster = exec.provideClusterInfo && {
    server,
    'tls-server-name': tlsServerName,
    'certificate-authority-data': caFile ? readFileSync(caFile, 'base64') : caData,
  };
  const spec = { interactive: false, ...(cluster && { cluster }) };
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });
  exec.env = [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }];
}
