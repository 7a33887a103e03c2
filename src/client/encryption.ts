import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';
import proto from '@temporalio/proto';
import { packaged } from '../packaged.js';
import { refuse } from '../protocol/problems.js';

export const KEYS_VARIABLE = 'FALSEWORK_PAYLOAD_KEYS';

const ENCODING = 'binary/falsework-aes-256-gcm';
const KEY_ID = 'encryption-key-id';
const CIPHER = 'aes-256-gcm';
const [NONCE_BYTES, TAG_BYTES] = [12, 16];
const BASE64_OF_32_BYTES = /^[\w+/-]{43}=?$/;
const PayloadMessage = proto.temporal.api.common.v1.Payload;

interface Key {
  /** Stored beside each payload, so it is a digest that tells nothing of the key. */
  id: string;
  bytes: Buffer;
}

/** Encrypts with the first key, and decrypts with any. It reads plain payloads too, and without keys it writes them. */
export class EncryptionCodec implements PayloadCodec {
  private readonly keys: Key[];

  constructor(keys: string[] = keysInEnvironment()) {
    this.keys = keys.map(parseKey);
  }

  get hasKeys(): boolean {
    return this.keys.length > 0;
  }

  encode(payloads: Payload[]): Promise<Payload[]> {
    const [key] = this.keys;
    return Promise.resolve(payloads.map((payload) => (key && !isEncrypted(payload) ? encrypt(payload, key) : payload)));
  }

  decode(payloads: Payload[]): Promise<Payload[]> {
    return new Promise((resolve) =>
      resolve(payloads.map((payload) => (isEncrypted(payload) ? decrypt(payload, this.keys) : payload))),
    );
  }
}

/**
 * Adds Falsework's encryption to a data converter, with the keys in `FALSEWORK_PAYLOAD_KEYS` by default. It comes after
 * the converter's own codecs, so that those can compress.
 */
export function withEncryption(converter: DataConverter = {}, keys?: string[]): DataConverter {
  const codec = new EncryptionCodec(keys);
  const ours = codec.hasKeys ? packaged('dist/worker/failure-converter.js') : undefined;
  return {
    ...converter,
    payloadCodecs: [...(converter.payloadCodecs ?? []), codec],
    failureConverterPath: converter.failureConverterPath ?? ours,
  };
}

export function encrypts({ payloadCodecs = [] }: DataConverter): boolean {
  return payloadCodecs.some((codec) => 'hasKeys' in codec && codec.hasKeys);
}

const ENCRYPTS = ' (encrypts)';

/** Temporal lists its workers by their identities, and that is all that a client can learn of them before it starts a run. */
export function workerIdentity(converter: DataConverter): string {
  return `${process.pid}@${hostname()}${encrypts(converter) ? ENCRYPTS : ''}`;
}

export function isEncrypting(workerIdentity: string): boolean {
  return workerIdentity.endsWith(ENCRYPTS);
}

function keysInEnvironment(): string[] {
  const text = process.env[KEYS_VARIABLE]?.trim();
  return text ? text.split(',') : [];
}

function parseKey(text: string, index: number): Key {
  if (!BASE64_OF_32_BYTES.test(text.trim()))
    refuse(`${KEYS_VARIABLE}: key ${index + 1} is not 32 bytes in base64. "openssl rand -base64 32" makes one`);
  const bytes = Buffer.from(text, 'base64');
  return { id: createHash('sha256').update(bytes).digest('hex').slice(0, 16), bytes };
}

const metadataOf = (payload: Payload, name: string): string => Buffer.from(payload.metadata?.[name] ?? []).toString();
const isEncrypted = (payload: Payload): boolean => metadataOf(payload, 'encoding') === ENCODING;

function encrypt(payload: Payload, { id, bytes }: Key): Payload {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, bytes, nonce);
  const plain = PayloadMessage.encode(payload).finish();
  return {
    metadata: { encoding: Buffer.from(ENCODING), [KEY_ID]: Buffer.from(id) },
    data: Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]),
  };
}

function decrypt(payload: Payload, keys: Key[]): Payload {
  const id = metadataOf(payload, KEY_ID);
  const key = keys.find((each) => each.id === id);
  if (!key) throw new Error(`A payload is encrypted with a key that is not in ${KEYS_VARIABLE} (key ID ${id}).`);
  const data = Buffer.from(payload.data ?? []);
  try {
    const decipher = createDecipheriv(CIPHER, key.bytes, data.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
    decipher.setAuthTag(data.subarray(-TAG_BYTES));
    const plain = Buffer.concat([decipher.update(data.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
    return PayloadMessage.decode(plain);
  } catch (cause) {
    throw new Error(`A payload that was encrypted with key ID ${id} is damaged.`, { cause });
  }
}
