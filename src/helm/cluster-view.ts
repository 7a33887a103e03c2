import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { remembered } from '../collections.js';
import { isDefinition, type Definition } from '../engine/model/kinds.js';
import { ApiError, ignoring } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import { shortDigest } from '../plan/names.js';
import { NOTHING_FOUND, type Lookup } from '../plan/schema.js';
import { groupOf, type KubeObject } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';

interface ApiResource {
  name: string;
  kind: string;
  namespaced: boolean;
}

interface ApiGroup {
  name: string;
  versions: { groupVersion: string; version: string }[];
}

/** A group version, and then perhaps a namespace, a resource and a name. */
const API_PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?)?$/;

/** Gives what a chart is shown of an object that it asks for by name. */
type Disguise = (lookup: Lookup, found: KubeObject | undefined) => KubeObject | undefined;

/** What a chart sees: the cluster, and the kinds that will have been defined by the time that its objects are made. */
export class ClusterView {
  private readonly defined: (ApiResource & { groupVersion: string })[];

  constructor(
    readonly kube: Kube,
    private readonly definitions: KubeObject[] = [],
    /** Each Helm asks for all of discovery, so that is read once. */
    private readonly discovery = new Map<string, Promise<unknown>>(),
    /** What has been asked of objects, by path. */
    readonly lookups = new Map<string, Lookup>(),
    private readonly disguise: Disguise = (_lookup, found) => found,
  ) {
    this.defined = definitions.filter(isDefinition).flatMap((each) => resourcesDefinedBy(each as Definition));
  }

  with(definitions: KubeObject[]): ClusterView {
    return new ClusterView(this.kube, [...this.definitions, ...definitions], this.discovery, this.lookups);
  }

  /** Its `lookups` still hold the cluster's own answers. */
  disguised(disguise: Disguise): ClusterView {
    return new ClusterView(this.kube, this.definitions, this.discovery, this.lookups, disguise);
  }

  /** Answers a GET, or throws `ApiError`. Nothing but discovery, objects and their lists can be read. */
  async get(path: string): Promise<unknown> {
    if (path === '/apis') return this.groups();
    if (path === '/version' || path === '/api') return this.discover(path);
    const [, core, grouped, namespace, plural, name] = API_PATH.exec(path) ?? [];
    const apiVersion = core ?? grouped;
    if (!apiVersion) throw notFound();
    const list = await this.resources(apiVersion);

    if (!plural && list.resources.length > 0) return list;
    const kind = list.resources.find((each) => each.name === plural)?.kind;
    if (!kind) throw notFound();

    const found = await this.kube.getPath<KubeObject & { items?: KubeObject[] }>(path).catch(ignoring(404));
    const objects = (name ? [found ?? []].flat() : (found?.items ?? [])).map(({ metadata, ...content }) => {
      const { resourceVersion, managedFields, ...marks } = metadata;
      return [marks, content];
    });
    const answer = objects.length > 0 ? shortDigest(JSON.stringify(objects), 32) : NOTHING_FOUND;
    const holdsData = name && core && (kind === 'Secret' || kind === 'ConfigMap');
    const lookup = { path, answer, apiVersion, kind, namespace, name, ...(holdsData && { data: dataDigestOf(found) }) };
    this.lookups.set(path, lookup);
    const shown = name ? this.disguise(lookup, found) : (found ?? { apiVersion, kind: `${kind}List`, items: [] });
    if (!shown) throw notFound();
    return shown;
  }

  private async groups(): Promise<unknown> {
    const list = await this.discover<{ groups: ApiGroup[] }>('/apis');
    const groups = new Map(list.groups.map((group) => [group.name, group]));
    for (const { groupVersion } of this.defined) {
      const name = groupOf(groupVersion);
      const added = { groupVersion, version: groupVersion.slice(name.length + 1) };
      const group = groups.get(name) ?? { name, versions: [], preferredVersion: added };
      if (group.versions.every((each) => each.groupVersion !== groupVersion))
        groups.set(name, { ...group, versions: [...group.versions, added] });
    }
    return { ...list, groups: [...groups.values()] };
  }

  private async resources(groupVersion: string): Promise<{ resources: ApiResource[] }> {
    const path = groupVersion === 'v1' ? '/api/v1' : `/apis/${groupVersion}`;
    const served = (await this.discover<{ resources: ApiResource[] }>(path).catch(ignoring(404)))?.resources ?? [];
    const coming = this.defined
      .filter((each) => each.groupVersion === groupVersion && served.every(({ name }) => name !== each.name))
      .map(({ name, kind, namespaced }) => ({ name, kind, namespaced, singularName: '', verbs: ['get', 'list'] }));
    const list = { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources: [...served, ...coming] };
    return list;
  }

  private discover<T>(path: string): Promise<T> {
    return remembered(this.discovery, path, () => this.kube.getPath(path)) as Promise<T>;
  }
}

/** The UID salts it, so that it gives no password away. */
function dataDigestOf(object: KubeObject | undefined): string {
  return object
    ? shortDigest(JSON.stringify([object.metadata.uid, object.data, object.binaryData]), 32)
    : NOTHING_FOUND;
}

function notFound(): ApiError {
  return new ApiError(404, { reason: 'NotFound', message: 'not found' });
}

function resourcesDefinedBy({ spec }: Definition): (ApiResource & { groupVersion: string })[] {
  const { group, scope, names, versions } = spec ?? {};
  const { kind, plural: name } = names ?? {};
  if (!group || !kind || !name || !Array.isArray(versions)) return [];
  return versions
    .filter((each) => each?.served)
    .map((each) => ({ groupVersion: `${group}/${each.name}`, name, kind, namespaced: scope !== 'Cluster' }));
}

/**
 * Serves a view of the cluster on loopback while `work` runs, and gives it a kubeconfig for that. Helm thus holds no
 * credentials, can only read, and reads as the view's own user.
 */
export async function throughGateway<T>(view: ClusterView, work: (kubeconfig: object) => Promise<T>): Promise<T> {
  // Go's client sends no token over plain HTTP, so the path is what keeps the machine's other users out.
  const prefix = `/${randomBytes(24).toString('hex')}`;
  let outage: Error | undefined;
  const answer = async (method = '', url = ''): Promise<[code: number, body: unknown]> => {
    const [path = ''] = url.split('?');
    try {
      if (method !== 'GET' || !path.startsWith(`${prefix}/`)) throw new ApiError(403, { message: 'forbidden' });
      return [200, await view.get(path.slice(prefix.length))];
    } catch (error) {
      const { code = 0, status = {} } = error instanceof ApiError ? error : {};
      if (code === 0 || code === 401) outage ??= error as Error;
      return [
        code || 502,
        { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message: messageOf(error), ...status },
      ];
    }
  };
  const server = createServer(({ method, url }, response) => {
    void answer(method, url).then(([code, body]) =>
      response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const result = await work({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name: 'view', cluster: { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}` } },
      ],
      contexts: [{ name: 'view', context: { cluster: 'view' } }],
      'current-context': 'view',
    });
    // Helm goes on without the API groups that it could not read, and would leave objects out.
    if (outage) throw outage;
    return result;
  } catch (error) {
    throw outage ?? error;
  } finally {
    server.close();
    server.closeAllConnections();
  }
}
