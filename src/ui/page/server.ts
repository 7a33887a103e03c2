import { useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import type { LogLine } from '../../inspect/logs.js';
import type { Answers, Intent, Outcome, Reads, Subject } from '../api.js';

const POLL_MS = 800;
/** A read that takes longer leaves what is shown out of date. */
const OVERDUE_MS = 5000;
const MOST_LOG_LINES = 1000;

/** Storage belongs to one port, which a cookie does not. */
export function takeToken(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!token) return;
  localStorage.setItem('token', token);
  history.replaceState(null, '', location.pathname + location.search);
}

async function send(path: string, init: RequestInit): Promise<Response> {
  const headers = { authorization: `Bearer ${localStorage.getItem('token')}`, 'content-type': 'application/json' };
  const response = await fetch(`/api/${path}`, { ...init, headers }).catch(() => {
    throw new Error('"falsework ui" does not answer. If it has been stopped, start it again and open its new address.');
  });
  if (response.ok) return response;
  throw new Error(((await response.json()) as { message: string }).message);
}

function get(name: string, input: object, signal: AbortSignal): Promise<Response> {
  return send(`${name}?${new URLSearchParams({ input: JSON.stringify(input) })}`, { signal });
}

export async function act(intent: Intent, answers: Answers, pin: string | undefined): Promise<Outcome> {
  const response = await send('act', { method: 'POST', body: JSON.stringify({ intent, answers, pin }) });
  return (await response.json()) as Outcome;
}

export interface Read<Data> {
  /** The last that was read, even if reading it again has failed. */
  data?: Data;
  /** Why there is no data, or why it is stale. */
  trouble?: string;
  readAt: number;
}

interface ReadOptions {
  /** How often to read it again, if at all. */
  everyMs?: number | false;
  /** It is also read again when this changes. */
  version?: unknown;
}

export function useRead<Name extends keyof Reads>(
  name: Name,
  input: Reads[Name][0] | undefined,
  { everyMs = POLL_MS, version }: ReadOptions = {},
): Read<Reads[Name][1]> {
  const { data, error, dataUpdatedAt, errorUpdatedAt, isFetching } = useQuery({
    queryKey: [name, input, version],
    queryFn: async ({ signal }) => (await (await get(name, input ?? {}, signal)).json()) as Reads[Name][1],
    enabled: input !== undefined,
    refetchInterval: everyMs,
    refetchOnWindowFocus: everyMs !== false,
    gcTime: everyMs === false ? 0 : 60_000,
  });
  // While a read is tried again, its last failure still stands.
  const [failure, setFailure] = useState<{ at: number; message: string }>();
  if (error && failure?.at !== errorUpdatedAt) setFailure({ at: errorUpdatedAt, message: error.message });
  const [isOverdue, setOverdue] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setOverdue(isFetching), isFetching ? OVERDUE_MS : 0);
    return () => clearTimeout(timer);
  }, [isFetching]);

  const failed = errorUpdatedAt > dataUpdatedAt ? failure?.message : undefined;
  return {
    data,
    trouble: failed ?? (isOverdue && data ? 'A server is slow to answer.' : undefined),
    readAt: dataUpdatedAt,
  };
}

/** The latest lines of a step's pods. They are followed anew when `version` changes. */
export function useLogs(
  { scope, name }: Subject,
  step: string,
  version: unknown,
): { lines: LogLine[]; trouble?: string } {
  const [logs, setLogs] = useState<ReturnType<typeof useLogs>>({ lines: [] });
  useEffect(() => {
    const leaving = new AbortController();
    const follow = async (): Promise<void> => {
      const { body } = await get('logs', { scope, name, step }, leaving.signal);
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = '', chunk; (chunk = (await reader?.read())?.value) !== undefined;) {
        const texts = (rest + chunk).split('\n');
        rest = texts.pop() ?? '';
        const added = texts.map((text) => JSON.parse(text) as LogLine);
        setLogs(({ lines }) => ({ lines: [...lines, ...added].slice(-MOST_LOG_LINES) }));
      }
      throw new Error('These logs are no longer followed.');
    };
    setLogs({ lines: [] });
    follow().catch(
      ({ message }: Error) => leaving.signal.aborted || setLogs(({ lines }) => ({ lines, trouble: message })),
    );
    return () => leaving.abort();
  }, [scope, name, step, version]);
  return logs;
}
