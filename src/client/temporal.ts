import { once } from 'node:events';
import { createConnection } from 'node:net';
import {
  Client,
  Connection,
  WorkflowNotFoundError,
  type ClientInterceptors,
  type ClientOptions,
  type ConnectionLike,
  type WorkflowHandle,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import type { DataConverter, Payload } from '@temporalio/common';

import { loadClientConnectConfig } from '@temporalio/envconfig';
import type { NativeConnectionOptions } from '@temporalio/worker';
import type { RunRef } from '../protocol/failures.js';
import { messageOf } from '../protocol/problems.js';
import { withEncryption } from './encryption.js';
import { Unavailable } from './errors.js';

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

/** gRPC uses up its whole timeout even on a closed port, so only a server that is there gets the long one. */
const [FIRST_TRY_MS, SLOW_SERVER_MS] = [3000, 30_000];
const DEFAULT_PORT = 7233;

export async function connectTo({ address, connection }: TemporalSettings): Promise<Connection> {
  const within = (connectTimeout: number): Promise<Connection> => Connection.connect({ ...connection, connectTimeout });
  try {
    return await within(FIRST_TRY_MS).catch(async (error: unknown) => {
      if (await isListening(address).catch(() => false)) return within(SLOW_SERVER_MS);
      throw error;
    });
  } catch (error) {
    throw unreachable(address, error);
  }
}

async function isListening(address: string): Promise<true> {
  const { hostname, port } = new URL(`tcp://${address}`);
  const socket = createConnection(Number(port || DEFAULT_PORT), hostname.replace(/^\[|\]$/g, ''));
  await once(socket, 'connect', { signal: AbortSignal.timeout(FIRST_TRY_MS) }).finally(() => socket.destroy());
  return true;
}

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

export type RunIds = Pick<RunRef, 'workflowId' | 'runId'>;

/** Without a run's ID, the latest. */
export async function describeIfKnown(
  client: Client,
  { workflowId, runId }: { workflowId: string; runId?: string },
): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await client.workflow.getHandle(workflowId, runId).describe();
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
}

/** How a workflow was started. */
export async function firstEventOf(client: Client, { workflowId, runId }: RunIds): Promise<StartedEvent | undefined> {
  const request = { namespace: client.options.namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
  return history?.events?.[0]?.workflowExecutionStartedEventAttributes ?? undefined;
}

export type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];
type StartedEvent = NonNullable<HistoryEvent['workflowExecutionStartedEventAttributes']>;

export async function firstArgumentOf<Value>(client: Client, run: RunIds): Promise<Value | undefined> {
  return decodePayload(client, (await firstEventOf(client, run))?.input?.payloads?.[0]);
}
