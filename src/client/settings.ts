import type { DataConverter } from '@temporalio/common';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import type { NativeConnectionOptions } from '@temporalio/worker';
import { messageOf } from '../protocol/problems.js';
import { Unavailable } from './errors.js';

export interface TemporalOptions {
  /** `TEMPORAL_ADDRESS` by default, else `localhost:7233`. Given here, it also leaves TLS and the API key out. */
  address?: string;
  /** `TEMPORAL_NAMESPACE` by default, else `default`. */
  temporalNamespace?: string;
  /** 32-byte keys in base64: the first encrypts, and all decrypt. `FALSEWORK_PAYLOAD_KEYS` by default. */
  payloadKeys?: string[];
  /** Your own converters and codecs. Clients and workers need the same ones. */
  dataConverter?: DataConverter;
}

export interface TemporalSettings {
  address: string;
  namespace: string;
  connection: Pick<NativeConnectionOptions, 'address' | 'tls' | 'apiKey' | 'metadata'>;
}

/** Reads Temporal's standard `TEMPORAL_*` variables and profiles. Credentials never go to an address they are not for. */
export function temporalSettings({ address: given, temporalNamespace }: TemporalOptions): TemporalSettings {
  const standard = loadClientConnectConfig();
  const configured = standard.connectionOptions.address ?? 'localhost:7233';
  const { connectionOptions, namespace } =
    given && given !== configured ? { connectionOptions: {}, namespace: undefined } : standard;
  const address = given ?? configured;
  return {
    address,
    namespace: temporalNamespace ?? namespace ?? 'default',
    connection: { ...connectionOptions, address },
  };
}

export function unreachable(address: string, cause: unknown): Unavailable {
  const lines = [
    `Cannot reach Temporal at ${address}: ${messageOf(cause).split('\n')[0]}`,
    'Set TEMPORAL_ADDRESS to your server. To do without one, use "falsework deploy --embedded", or try "falsework sandbox".',
  ];
  return new Unavailable(lines.join('\n'), { cause });
}
