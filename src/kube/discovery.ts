import { ignoring, KindNotServed } from './errors.js';
import type { Transport } from './transport.js';

export interface KindRef {
  apiVersion: string;
  kind: string;
}

export interface Resource {
  /** The plural that URLs and RBAC rules use. */
  name: string;
  kind: string;
  namespaced: boolean;
}

/** A miss is looked up again after this long, so that a thousand objects of a missing kind cost one request. */
const MISS_MS = 50;

export function apiPath(apiVersion: string): string {
  const escaped = apiVersion.split('/').map(encodeURIComponent).join('/');
  return apiVersion.includes('/') ? `/apis/${escaped}` : `/api/${escaped}`;
}

/** Maps kinds to resources, one API version at a time, so that a broken API group holds up no other. */
export class Discovery {
  private readonly versions = new Map<string, { resources: Promise<Resource[]>; askedAt: number }>();

  constructor(private readonly transport: Transport) {}

  async resource({ apiVersion, kind }: KindRef): Promise<Resource> {
    const find = (resources: Resource[]): Resource | undefined => resources.find((each) => each.kind === kind);
    const known = find(await this.resources(apiVersion, Infinity));
    if (known) return known;
    const fresh = await this.resources(apiVersion, MISS_MS);
    const found = find(fresh);
    if (found) return found;
    throw new KindNotServed(
      apiVersion,
      kind,
      fresh.map((each) => each.kind),
    );
  }

  forget(apiVersion: string): void {
    this.versions.delete(apiVersion);
  }

  private resources(apiVersion: string, maxAgeMs: number): Promise<Resource[]> {
    const cached = this.versions.get(apiVersion);
    if (cached && Date.now() - cached.askedAt <= maxAgeMs) return cached.resources;
    const resources = this.transport
      .json<{ resources: Resource[] }>({ method: 'GET', path: apiPath(apiVersion), isUrgent: true })
      .catch(ignoring(404))
      .then((list) => list?.resources.filter(({ name }) => !name.includes('/')) ?? []);
    resources.catch(() => this.forget(apiVersion));
    this.versions.set(apiVersion, { resources, askedAt: Date.now() });
    return resources;
  }
}
