import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { FIELD_MANAGER, refOf, type KindRef, type KubeObject, type ObjectRef } from '../protocol/objects.js';
import { Credentials, type KubeconfigSource } from './credentials.js';
import { apiPath, Discovery } from './discovery.js';
import { ApiError, hasCode, ignoring } from './errors.js';
import { exec, type ExecOptions, type ExecResult } from './exec.js';
import { Transport, type Caller, type Query, type Request, type TransportOptions } from './transport.js';
import { Watches, type Listing, type Subscription, type WatchListener } from './watch.js';

export type KubeOptions = KubeconfigSource & TransportOptions;

/** Without a namespace, a selection spans the cluster. */
export interface Selection extends KindRef {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
}

export interface WriteOptions {
  dryRun?: boolean;
  subresource?: string;
  fieldManager?: string;
  /** Lets the server drop fields that its schema lacks, instead of refusing them. */
  dropUnknown?: boolean;
}

export interface DeleteOptions {
  /** Preconditions: a different object of the same name, or a newer version, is left alone with a 409. */
  uid?: string;
  resourceVersion?: string;
  propagation?: 'Background' | 'Foreground' | 'Orphan';
  gracePeriodSeconds?: number;
}

const PAGE_SIZE = 500;
const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
const PATCH_TYPES = {
  apply: 'application/apply-patch+yaml',
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
};

type Target = KindRef & { name?: string; namespace?: string; subresource?: string };

/** A cluster. Objects go and come as plain JSON, so that no field is ever dropped on the way. */
export class Kube {
  private constructor(
    private readonly transport: Transport,
    readonly discovery: Discovery,
    private readonly watches: Watches,
    private readonly caller: Caller,
  ) {}

  /** Reads the kubeconfig, and sends nothing yet. */
  static connect({ kubeconfig, context, ...options }: KubeOptions = {}): Kube {
    const transport = new Transport(new Credentials({ kubeconfig, context }), options);
    return new Kube(transport, new Discovery(transport), new Watches(), {});
  }

  /** The same connection for another caller: an impersonated user, an abort signal, a listener for warnings. */
  with(caller: Caller): Kube {
    return new Kube(this.transport, this.discovery, this.watches, { ...this.caller, ...caller });
  }

  get server(): string {
    return this.transport.credentials.server.origin;
  }

  get context(): string {
    return this.transport.credentials.context;
  }

  /** The namespace of the kubeconfig's context, if it sets one. */
  get defaultNamespace(): string | undefined {
    return this.transport.credentials.namespace;
  }

  get openWatches(): number {
    return this.watches.size;
  }

  /** A path that names no object, such as `/version`. */
  getPath<T>(path: string): Promise<T> {
    return this.transport.json({ ...this.caller, method: 'GET', path });
  }

  /** The reply to one request, whatever its status and type. The path may have a query. */
  getRaw(path: string, headers: Record<string, string>, method: Request['method'] = 'GET'): Promise<IncomingMessage> {
    return this.transport.raw({ ...this.caller, method, path, headers: { accept: '*/*', ...headers } });
  }

  /** Whether the API server says that it is ready for requests. */
  async isReady(): Promise<boolean> {
    return (await this.transport.text({ ...this.caller, method: 'GET', path: '/readyz' })) === 'ok';
  }

  get<T extends KubeObject = KubeObject>(ref: ObjectRef): Promise<T | undefined> {
    return this.send<T>(ref, { method: 'GET' }).catch(ignoring(404));
  }

  async list<T extends KubeObject = KubeObject>(selection: Selection): Promise<T[]> {
    return (await this.listWithVersion(selection)).items as T[];
  }

  create<T extends KubeObject>(object: T, options: WriteOptions = {}): Promise<T> {
    const { name, ...collection } = refOf(object);
    return this.send(collection, { method: 'POST', body: object, query: writeQuery(options) });
  }

  /** Replaces an object. With a `resourceVersion` in its metadata, this is a compare-and-swap. */
  update<T extends KubeObject>(object: T, options: WriteOptions = {}): Promise<T> {
    const target = { ...refOf(object), subresource: options.subresource };
    return this.send(target, { method: 'PUT', body: object, query: writeQuery(options) });
  }

  /** Server-side apply, taking over any field that another manager holds. */
  apply<T extends KubeObject>(object: T, options: WriteOptions = {}): Promise<T> {
    return this.patch(refOf(object), 'apply', object, options);
  }

  patch<T extends KubeObject = KubeObject>(
    ref: ObjectRef,
    type: keyof typeof PATCH_TYPES,
    body: unknown,
    options: WriteOptions = {},
  ): Promise<T> {
    const query = { ...writeQuery(options), force: type === 'apply' || undefined };
    const headers = { 'content-type': PATCH_TYPES[type] };
    return this.send({ ...ref, subresource: options.subresource }, { method: 'PATCH', body, query, headers });
  }

  /** An object that is gone already is no error. */
  async delete(ref: ObjectRef, options: DeleteOptions = {}): Promise<void> {
    const { uid, resourceVersion, propagation = 'Background', gracePeriodSeconds } = options;
    const body = { propagationPolicy: propagation, gracePeriodSeconds, preconditions: { uid, resourceVersion } };
    await this.send(ref, { method: 'DELETE', body }).catch(ignoring(404));
  }

  /** Deletes a pod, unless its PodDisruptionBudget forbids that with a 429. That is no outage, so it is tried once. */
  async evict({ metadata: { name, namespace, uid } }: KubeObject): Promise<void> {
    const path = await this.pathOf({ apiVersion: 'v1', kind: 'Pod', name, namespace, subresource: 'eviction' });
    const body = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name, namespace },
      deleteOptions: { preconditions: { uid } },
    };
    (await this.transport.open({ ...this.caller, method: 'POST', path, body }).catch(ignoring(404, 409)))?.resume();
  }

  /** Follows a selection until the subscription is closed. Callers with the same identity share one watch. */
  watch(selection: Selection, listener: WatchListener): Subscription {
    const { apiVersion, kind, namespace, labelSelector, fieldSelector } = selection;
    const { user } = this.caller;
    const wanted = { apiVersion, kind, namespace, labelSelector, fieldSelector };
    // A shared watch outlives its first subscriber, so it takes nothing from that caller but the identity.
    const shared = (signal: AbortSignal): Kube => this.with({ signal, onWarning: undefined });
    return this.watches.subscribe(
      JSON.stringify([user, wanted]),
      {
        list: (signal) => shared(signal).listWithVersion(wanted),
        open: async (resourceVersion, timeoutSeconds, signal) => {
          const query = {
            watch: true,
            allowWatchBookmarks: true,
            resourceVersion,
            timeoutSeconds,
            labelSelector,
            fieldSelector,
          };
          const path = await this.pathOf(wanted);
          return (await this.transport.open({ method: 'GET', path, query, user, signal })).setEncoding('utf8');
        },
      },
      listener,
    );
  }

  async logs(pod: ObjectRef, query: { container: string; tailLines: number; previous?: boolean }): Promise<string> {
    const path = await this.pathOf({ ...pod, subresource: 'log' });
    return this.transport.text({ ...this.caller, method: 'GET', path, query: { ...query, limitBytes: 1 << 20 } });
  }

  /** With `follow`, the stream ends when the container does, however long it is silent. */
  async logStream(
    pod: ObjectRef,
    query: { container: string; follow: boolean; sinceTime?: string; tailLines?: number },
  ): Promise<Readable> {
    const path = await this.pathOf({ ...pod, subresource: 'log' });
    return (await this.transport.open({ ...this.caller, method: 'GET', path, query })).setTimeout(0);
  }

  async exec(pod: ObjectRef, container: string, command: string[], options?: ExecOptions): Promise<ExecResult> {
    const path = await this.pathOf({ ...pod, subresource: 'exec' });
    const url = this.transport.url({ path, query: { container, command, stdout: true, stderr: true } });
    return exec(this.transport, url, this.caller, options);
  }

  close(): void {
    this.watches.close();
    this.transport.credentials.close();
  }

  private async listWithVersion(selection: Selection, limit = PAGE_SIZE): Promise<Listing> {
    type Page = { items: KubeObject[] | null; metadata: { resourceVersion: string; continue?: string } };
    const { apiVersion, kind, namespace, labelSelector, fieldSelector, metadataOnly } = selection;
    const headers = metadataOnly ? { accept: METADATA_ONLY } : {};
    const items: KubeObject[] = [];
    for (let token: string | undefined; ;) {
      const query = { labelSelector, fieldSelector, limit, continue: token };
      const asking = this.send<Page>({ apiVersion, kind, namespace }, { method: 'GET', query, headers });
      const page = await (token ? asking.catch(ignoring(410)) : asking);
      // The snapshot expired between two pages, and might again. A list in one piece cannot.
      if (!page) return this.listWithVersion(selection, 0);
      // Items of a list of a built-in kind do not say what they are.
      for (const item of page.items ?? []) items.push(Object.assign(item, { apiVersion, kind }));
      token = page.metadata.continue;
      if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  private async send<T>(target: Target, request: Omit<Request, 'path'>): Promise<T> {
    const path = await this.pathOf(target);
    try {
      return await this.transport.json<T>({ ...this.caller, ...request, path });
    } catch (error) {
      // A 404 that names no object is about the path: the kind has gone, or has another plural now.
      if (!hasCode(error, 404) || error.status.details?.kind) throw error;
      this.discovery.forget(target.apiVersion);
      const moved = await this.pathOf(target);
      // Without a reason it is a gateway's, and says nothing of whether the object exists.
      if (moved === path) throw error.status.reason ? error : new ApiError(502, error.status);
      return this.transport.json<T>({ ...this.caller, ...request, path: moved });
    }
  }

  private async pathOf({ name, namespace, subresource, ...kind }: Target): Promise<string> {
    const resource = await this.discovery.resource(kind);
    const scope = resource.namespaced && namespace ? ['namespaces', namespace] : [];
    const segments = [...scope, resource.name, name, subresource].filter((segment) => segment !== undefined);
    return [apiPath(kind.apiVersion), ...segments.map(encodeURIComponent)].join('/');
  }
}

function writeQuery({ dryRun, dropUnknown, fieldManager = FIELD_MANAGER }: WriteOptions): Query {
  return { fieldManager, fieldValidation: dropUnknown ? 'Ignore' : 'Strict', dryRun: dryRun ? 'All' : undefined };
}
