import type { AddressInfo } from 'node:net';
import { EncryptionCodec, KEYS_VARIABLE } from '../../client/encryption.js';
import { refuse } from '../../protocol/problems.js';
import { createCodecServer, isLoopback } from '../codec-server.js';
import { loadTemporalOptions } from '../connect.js';
import type { Flags } from '../flags.js';
import { listen, parseAddress } from '../listen.js';
import { interruption, note } from '../view/terminal.js';

export async function codecServer({ listen: given = '127.0.0.1:8888', allowOrigin = [] }: Flags): Promise<void> {
  const address = parseAddress('--listen', given);
  const token = process.env.FALSEWORK_CODEC_TOKEN?.trim();
  const own = (await loadTemporalOptions()).dataConverter?.payloadCodecs ?? [];
  const encryption = new EncryptionCodec();
  if (!encryption.hasKeys && own.length === 0)
    refuse(`${KEYS_VARIABLE} is not set, so there is nothing to decrypt with`);
  if (!token && !isLoopback(address.host))
    refuse(
      `anyone who can reach ${given} could decrypt every history. Set FALSEWORK_CODEC_TOKEN, or listen on loopback`,
    );
  const server = createCodecServer({ codecs: [...own, encryption], origins: allowOrigin, token });
  await listen(server, address, 'the codec');
  const signal = interruption();
  note(`Codec server ready at http://${given.replace(/\d+$/, String((server.address() as AddressInfo).port))}`);
  if (allowOrigin.length === 0)
    note("No browser may call it. For Temporal's UI, give its address with --allow-origin.");
  await signal;
}
