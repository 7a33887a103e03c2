import { groupKindOf, groupOf, type KindRef } from '../protocol/objects.js';
import { ignoring, KindNotServed } from './errors.js';
import type { Transport } from './transport.js';

export interface Resource {
  /** The plural that URLs and RBAC rules use. */
  name: string;
  kind: string;
  namespaced: boolean;
  verbs?: string[];
}

interface Group {
  versions: { groupVersion: string }[];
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
    const find = (resources: Resource[]): Resource | undefined =>
      resources.find((each) => each.kind === kind && !isSubresource(each));
    const known = find(await this.resources(apiVersion, Infinity));
    if (known) return known;
    const fresh = await this.resources(apiVersion, MISS_MS);
    const found = find(fresh);
    if (found) return found;
    throw new KindNotServed(
      apiVersion,
      kind,
      fresh.filter((each) => !isSubresource(each)).map((each) => each.kind),
    );
  }

  async hasSubresource(kind: KindRef, subresource: string): Promise<boolean> {
    const { name } = await this.resource(kind);
    return (await this.resources(kind.apiVersion, Infinity)).some((each) => each.name === `${name}/${subresource}`);
  }

  /** The given API version if it serves the kind, else another of its group that does, if there is one. */
  async servedVersionOf({ apiVersion, kind }: KindRef): Promise<string> {
    // A version that was served when it was cached may have been retired since, which built-in ones seldom are.
    const maxAgeMs = groupOf(apiVersion).includes('.') ? MISS_MS : Infinity;
    const serves = async (version: string): Promise<boolean> =>
      (await this.resources(version, maxAgeMs)).some((each) => each.kind === kind);
    if (!groupOf(apiVersion) || (await serves(apiVersion))) return apiVersion;
    const group = await this.get<Group>(`/apis/${encodeURIComponent(groupOf(apiVersion))}`);
    for (const { groupVersion } of group?.versions ?? []) if (await serves(groupVersion)) return groupVersion;
    return apiVersion;
  }

  /** Every kind that the deletion of a namespace would delete. It fails if any API group cannot be asked. */
  async namespacedKinds(): Promise<KindRef[]> {
    const { groups = [] } = (await this.get<{ groups: Group[] }>('/apis')) ?? {};
    const versions = ['v1', ...groups.flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion))];
    const served = await Promise.all(
      versions.map(async (apiVersion) =>
        (await this.resources(apiVersion, MISS_MS))
          .filter(
            (each) =>
              each.namespaced && !isSubresource(each) && ['list', 'delete'].every((verb) => each.verbs?.includes(verb)),
          )
          .map(({ kind }) => ({ apiVersion, kind })),
      ),
    );
    // The preferred version of a group comes first, and so is the one that is kept.
    return [
      ...new Map(
        served
          .flat()
          .toReversed()
          .map((kind) => [groupKindOf(kind), kind]),
      ).values(),
    ];
  }

  forget(apiVersion: string): void {
    this.versions.delete(apiVersion);
  }

  private resources(apiVersion: string, maxAgeMs: number): Promise<Resource[]> {
    const cached = this.versions.get(apiVersion);
    if (cached && Date.now() - cached.askedAt <= maxAgeMs) return cached.resources;
    const resources = this.get<{ resources: Resource[] }>(apiPath(apiVersion)).then((list) => list?.resources ?? []);
    resources.catch(() => this.forget(apiVersion));
    this.versions.set(apiVersion, { resources, askedAt: Date.now() });
    return resources;
  }

  private get<T>(path: string): Promise<T | undefined> {
    return this.transport.json<T>({ method: 'GET', path, isUrgent: true }).catch(ignoring(404));
  }
}

function isSubresource({ name }: Resource): boolean {
  return name.includes('/');
}
