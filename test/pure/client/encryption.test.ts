import { randomBytes } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { defaultPayloadConverter } from '@temporalio/common';
import { EncryptionCodec } from '../../../src/client/encryption.js';

const [older, newer] = [1, 2].map((byte) => Buffer.alloc(32, byte).toString('base64'));
const plain = defaultPayloadConverter.toPayload({ password: 'hünter2' });
const encrypt = async (keys, payload = plain) => (await new EncryptionCodec(keys).encode([payload]))[0];
const decrypt = async (keys, payload) =>
  defaultPayloadConverter.fromPayload((await new EncryptionCodec(keys).decode([payload]))[0]);

test('the first key encrypts, and every key decrypts', async () => {
  const [before, after] = [await encrypt([older]), await encrypt([newer, older])];
  expect(Buffer.from(before.data).includes('password')).toBe(false);
  for (const payload of [plain, before, after])
    expect(await decrypt([newer, older], payload)).toEqual({ password: 'hünter2' });
  await expect(decrypt([older], after)).rejects.toThrow('not in FALSEWORK_PAYLOAD_KEYS');
  await expect(decrypt([], after)).rejects.toThrow('not in FALSEWORK_PAYLOAD_KEYS');
});

test('equal payloads differ once encrypted, and none is encrypted twice', async () => {
  const once = await encrypt([older]);
  expect((await encrypt([older])).data).not.toEqual(once.data);
  expect(await encrypt([newer], once)).toBe(once);
  expect(await encrypt([])).toBe(plain);
});

test('a payload with any byte changed, or cut short, is refused', async () => {
  const { metadata, data } = await encrypt([older]);
  for (let index = 0; index < data.length; index++) {
    for (const damaged of [data.map((byte, at) => (at === index ? byte ^ 1 : byte)), data.subarray(0, index)])
      await expect(decrypt([older], { metadata, data: damaged })).rejects.toThrow('is damaged');
  }
});

test('a key may have blanks around it, or be in URL-safe base64', async () => {
  const key = Buffer.alloc(32, 0xfb);
  const payload = await encrypt([` ${key.toString('base64')}\r\n`]);
  expect(await decrypt([key.toString('base64url')], payload)).toEqual({ password: 'hünter2' });
});

test.each([
  ['too short', randomBytes(16).toString('base64')],
  ['in hex', randomBytes(32).toString('hex')],
  ['in quotes', `"${newer}"`],
  ['missing after a comma', ''],
])('a key that is %s is refused by its position, and not shown', (_name, key) => {
  expect(() => new EncryptionCodec([older, key])).toThrow(
    /^FALSEWORK_PAYLOAD_KEYS: key 2 is not 32 bytes in base64. "openssl rand -base64 32" makes one$/,
  );
});
