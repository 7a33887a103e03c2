import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { KubeObject } from '../protocol/objects.js';

export type DataSecret = KubeObject & { type: string; data: { content: string } };

export async function pack(data: unknown): Promise<Buffer> {
  return promisify(gzip)(JSON.stringify(data));
}

export async function unpack<T>(secrets: DataSecret[]): Promise<T> {
  const packed = Buffer.concat(secrets.map((secret) => Buffer.from(secret.data.content, 'base64')));
  return JSON.parse((await promisify(gunzip)(packed)).toString()) as T;
}
