import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ApiError, ignoring } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import { isSecret, KNOWN_AFTER_DEPLOY, lateValuesOf, withoutKeys, withValues } from '../plan/late-values.js';
import { groupOf, isMapping, type KubeObject } from '../protocol/objects.js';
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

type Definition = KubeObject<{
  group?: string;
  scope?: string;
  names?: { kind?: string; plural?: string };
  versions?: { name: string; served?: boolean }[];
}>;

/** A group version, and then perhaps a namespace, a resource and a name. */
const API_PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?)?$/;
const DISCOVERY_PATH = /^\/(version|api|api\/v1|apis|apis\/[^/]+\/[^/]+)$/;

/** What a chart sees: the cluster, and in it the objects that will have been made by the time that its own are. */
export class ClusterView {
  private readonly defined: (ApiResource & { groupVersion: string })[];

  constructor(
    readonly kube: Kube,
    /** Each names its namespace, whether its kind has one or not. */
    private readonly planned: KubeObject[] = [],
    private readonly answers = new Map<string, Promise<unknown>>(),
  ) {
    this.defined = planned
      .filter(({ kind }) => kind === 'CustomResourceDefinition')
      .flatMap((each) => resourcesDefinedBy(each as Definition));
  }

  with(planned: KubeObject[]): ClusterView {
    return new ClusterView(this.kube, [...this.planned, ...planned], this.answers);
  }

  /** The same, with stand-ins for the values that only the deploy will make. Nothing if there are no such values. */
  withStandIns(): ClusterView | undefined {
    if (this.planned.every((object) => lateValuesOf(object).length === 0)) return undefined;
    const filled = this.planned.map((object) =>
      withValues(
        object,
        lateValuesOf(object).map(([key]) => [key, KNOWN_AFTER_DEPLOY]),
      ),
    );
    return new ClusterView(this.kube, filled, this.answers);
  }

  /** Answers a GET, or throws `ApiError`. Nothing but discovery, objects and their lists can be read. */
  async get(path: string): Promise<unknown> {
    if (path === '/apis') return this.groups();
    if (path === '/version' || path === '/api') return this.live(path);
    const [, core, grouped, namespace, plural, name] = API_PATH.exec(path) ?? [];
    const groupVersion = core ?? grouped;
    if (!groupVersion) throw notFound();
    if (!plural) return this.resources(groupVersion);

    const live = await this.live<{ items?: KubeObject[] }>(path).catch(ignoring(404));
    if (live && name) return live;
    const resource = (await this.resources(groupVersion)).resources.find((each) => each.name === plural);
    if (!resource) throw notFound();
    const items = live?.items ?? [];
    const isLive = ({ metadata }: KubeObject): boolean =>
      items.some(
        (each) =>
          each.metadata.name === metadata.name &&
          (!resource.namespaced || each.metadata.namespace === metadata.namespace),
      );
    const coming = this.planned
      .filter((each) => each.apiVersion === groupVersion && each.kind === resource.kind && !isLive(each))
      .filter(({ metadata }) => (!namespace || metadata.namespace === namespace) && (!name || metadata.name === name))
      .map(asStored);
    if (!name) return { apiVersion: groupVersion, kind: `${resource.kind}List`, ...live, items: [...items, ...coming] };
    if (!coming[0]) throw notFound();
    return coming[0];
  }

  private async groups(): Promise<unknown> {
    const list = await this.live<{ groups: ApiGroup[] }>('/apis');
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
    const served = (await this.live<{ resources: ApiResource[] }>(path).catch(ignoring(404)))?.resources ?? [];
    const coming = this.defined
      .filter((each) => each.groupVersion === groupVersion && served.every(({ name }) => name !== each.name))
      .map(({ name, kind, namespaced }) => ({ name, kind, namespaced, singularName: '', verbs: ['get', 'list'] }));
    if (served.length + coming.length === 0) throw notFound();
    const list = { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources: [...served, ...coming] };
    return list;
  }

  /** Each Helm asks for all of discovery, so that is read once. */
  private live<T>(path: string): Promise<T> {
    const answer = this.answers.get(path) ?? this.kube.getPath(path);
    if (DISCOVERY_PATH.test(path)) this.answers.set(path, answer);
    return answer as Promise<T>;
  }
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

/** An object as the API server would return it, less the values that are not known yet. */
export function asStored(object: KubeObject): KubeObject {
  const known = withoutKeys(
    object,
    lateValuesOf(object).map(([key]) => key),
  );
  const { stringData, ...rest } = known;
  if (!isSecret(known) || !isMapping(stringData)) return known;
  const encoded = Object.entries(stringData as Record<string, string | null>).map(([key, text]): [string, string] => [
    key,
    Buffer.from(String(text ?? '')).toString('base64'),
  ]);
  return { ...rest, data: { ...(known.data as object), ...Object.fromEntries(encoded) } };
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
