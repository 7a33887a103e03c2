import { Client, type ClientInterceptors, type ClientOptions, type ConnectionLike } from '@temporalio/client';
import { connectTo } from './connection.js';
import { withEncryption } from './encryption.js';
import { temporalSettings, type TemporalOptions, type TemporalSettings } from './settings.js';

export interface TemporalClientOptions extends TemporalOptions {
  /** Your own, such as for tracing. */
  interceptors?: ClientInterceptors;
  /** A Temporal client of yours, whose connection, namespace, converter and interceptors are used. */
  temporal?: Client;
}

/**
 * Makes every Temporal client, so that none lacks TLS, the API key or the codecs. Even one that only describes runs
 * needs the codecs, since the SDK decodes their memos. ESLint refuses a client that is made anywhere else.
 */
export async function temporalClient(
  { temporal, ...options }: TemporalClientOptions,
  connect: (settings: TemporalSettings) => Promise<ConnectionLike> = connectTo,
): Promise<Client> {
  const settings = temporalSettings(options);
  // The plugins of a given client have already had their effect on its options.
  const base: ClientOptions = temporal ? { ...temporal.options, plugins: [] } : { namespace: settings.namespace };
  return new Client({
    ...base,
    dataConverter: withEncryption(options.dataConverter ?? base.dataConverter, options.payloadKeys),
    interceptors: options.interceptors ?? base.interceptors,
    connection: temporal?.connection ?? (await connect(settings)),
  });
}
