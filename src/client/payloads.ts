import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';

/** The SDK leaves the payloads of pending activities and of histories as the server sent them. */
export async function decodePayload<Value>(
  client: Client,
  encoded: Payload | null | undefined,
): Promise<Value | undefined> {
  const { payloadCodecs, payloadConverter } = client.options.loadedDataConverter;
  let payloads = encoded ? [encoded] : [];
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  return payloads[0] && payloadConverter.fromPayload<Value | undefined>(payloads[0]);
}
