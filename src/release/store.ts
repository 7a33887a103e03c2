import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { hasCode, ignoring } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import { refOf, type KubeObject, type ObjectRef } from '../protocol/objects.js';
import { refuse, unlessRefused } from '../protocol/problems.js';
import type { ReleaseRef } from '../protocol/workflows.js';
import { LABELS } from './marks.js';
import { digestOf } from './record.js';

const SECRET_TYPE = 'falsework.dev/data';
/** A field selector that leaves our own, bulky Secrets out of a list. */
export const NOT_STORED_DATA = `type!=${SECRET_TYPE}`;
const DIGEST_LABEL = 'falsework.dev/data';
const CHUNKS = 'falsework.dev/chunks';
const UPLOADED_AT = 'falsework.dev/uploaded-at';
/** `true` if the upload is for one run, and `false` if a user holds a reference to it. */
const SINGLE_USE = 'falsework.dev/single-use';
/** A Secret holds at most 1 MiB. */
const CHUNK_BYTES = 900 * 1024;
/** A client uploads before its run takes the lock, so an upload is spared this long though nothing refers to it. */
const SPARE_UPLOADS_MS = 24 * 3_600_000;

/** JSON data by digest, as compressed and chunked Secrets in the release's namespace. */
export class Store {
  constructor(
    private readonly kube: Kube,
    private readonly release: ReleaseRef,
  ) {}

  /** For the holder of the lock, who makes the record refer to the data. */
  put(salt: string, data: unknown): Promise<string> {
    return this.write(digestOf(salt, data), data, {});
  }

  /** For a client, which holds no lock. Data that is there already has its time of upload renewed. */
  async upload(salt: string, data: unknown, { isSingleUse = false } = {}): Promise<string> {
    const digest = digestOf(salt, data);
    const annotations = { [UPLOADED_AT]: new Date().toISOString() };
    // Data that is there already has another user, so it is no longer for one run alone.
    const metadata = { annotations: { ...annotations, [SINGLE_USE]: 'false' } };
    for (const chunk of await this.chunks(digest))
      await this.kube.patch(refOf(chunk), 'merge', { metadata }).catch(ignoring(404));
    return this.write(digest, data, { ...annotations, [SINGLE_USE]: String(isSingleUse) });
  }

  /** Deletes what a client uploaded for a run that was then refused. */
  async discard(digest: string): Promise<void> {
    await this.delete(
      (await this.chunks(digest)).filter(({ metadata }) => metadata.annotations?.[SINGLE_USE] === 'true'),
    );
  }

  async get<T>(digest: string): Promise<T> {
    const chunk = async (index: number): Promise<DataSecret> => {
      const ref = this.ref(digest, index);
      const secret = await this.kube.get<DataSecret>(ref);
      if (secret) return secret;
      refuse(
        `Stored data is missing: there is no Secret ${ref.name} in ${this.release.namespace}. If it held the input, prepare that again.`,
      );
    };
    const first = await chunk(0);
    const length = Number(first.metadata.annotations?.[CHUNKS]) - 1;
    return unpack<T>([first, ...(await Promise.all(Array.from({ length }, (_, index) => chunk(index + 1))))]);
  }

  /** Like `get`, for data that a caller can do without. */
  find<T>(digest: string): Promise<T | undefined> {
    return this.get<T>(digest).catch(unlessRefused);
  }

  /**
   * Deletes the data that is not in use. A recent upload is spared, unless a run has used it since.
   * `confirm` runs between the listing and the deletes.
   */
  async collect(inUse: Set<string>, spentAt: Map<string, number>, confirm: () => Promise<unknown>): Promise<void> {
    const unused = (await this.chunks()).filter((chunk) => {
      const digest = chunk.metadata.labels?.[DIGEST_LABEL] ?? '';
      const uploadedAt = Date.parse(chunk.metadata.annotations?.[UPLOADED_AT] ?? '') || 0;
      return !inUse.has(digest) && uploadedAt <= Math.max(spentAt.get(digest) ?? 0, Date.now() - SPARE_UPLOADS_MS);
    });
    if (unused.length > 0) await confirm();
    await this.delete(unused);
  }

  private async delete(chunks: KubeObject[]): Promise<void> {
    const remove = (chunk: KubeObject): Promise<void> => {
      const { uid, resourceVersion } = chunk.metadata;
      return this.kube.delete(refOf(chunk), { uid, resourceVersion }).catch(ignoring(409));
    };
    await Promise.all(chunks.map(remove));
  }

  private async write(digest: string, data: unknown, annotations: Record<string, string>): Promise<string> {
    const packed = await pack(data);
    const length = Math.ceil(packed.length / CHUNK_BYTES);
    const create = (index: number): Promise<unknown> => {
      const { apiVersion, kind, ...identity } = this.ref(digest, index);
      const labels = { [LABELS.bookkeepingOf]: this.release.name, [DIGEST_LABEL]: digest };
      const metadata = { ...identity, labels, annotations: { ...annotations, [CHUNKS]: String(length) } };
      const content = packed.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES).toString('base64');
      return this.kube
        .create({ apiVersion, kind, metadata, type: SECRET_TYPE, immutable: true, data: { content } })
        .catch(async (error: unknown) => {
          // A full quota refuses a create before the server sees that the Secret exists.
          const exists = hasCode(error, 409) || (hasCode(error, 403) && (await this.kube.get(this.ref(digest, index))));
          if (!exists) throw error;
        });
    };
    await Promise.all(Array.from({ length }, (_, index) => create(index)));
    return digest;
  }

  private chunks(digest?: string): Promise<KubeObject[]> {
    const { name, namespace } = this.release;
    const labelSelector = `${LABELS.bookkeepingOf}=${name},${DIGEST_LABEL}${digest ? `=${digest}` : ''}`;
    return this.kube.list({ apiVersion: 'v1', kind: 'Secret', namespace, labelSelector, metadataOnly: true });
  }

  private ref(digest: string, index: number): ObjectRef {
    const { name, namespace } = this.release;
    return { apiVersion: 'v1', kind: 'Secret', name: `falsework.${name}.${digest}.${index}`, namespace };
  }
}

export type DataSecret = KubeObject & { type: string; data: { content: string } };

export async function pack(data: unknown): Promise<Buffer> {
  return promisify(gzip)(JSON.stringify(data));
}

export async function unpack<T>(secrets: DataSecret[]): Promise<T> {
  const packed = Buffer.concat(secrets.map((secret) => Buffer.from(secret.data.content, 'base64')));
  return JSON.parse((await promisify(gunzip)(packed)).toString()) as T;
}
