import { once } from 'node:events';
import { ApiError, type Status } from './errors.js';
import { actingAs, type Caller, type Transport } from './transport.js';

export interface ExecResult {
  stdout: Buffer;
  stderr: string;
  /** Why the command failed, if it did. */
  failure?: string;
  /** Absent if it could not be started. */
  exitCode?: number;
}

export interface ExecOptions {
  timeoutMs?: number;
  /** Keeps only about this much of the end of the output. */
  mostBytes?: number;
}

const [STDOUT, STDERR, STATUS] = [1, 2, 3];
const PROTOCOLS = ['v5.channel.k8s.io', 'v4.channel.k8s.io'];
const TIMEOUT_MS = 30_000;

/**
 * Runs a command in a container. The output counts only if the final status arrives, so that a dropped
 * connection is never taken for a short file. The library's own exec can neither abort nor impersonate.
 */
export async function exec(
  transport: Transport,
  url: URL,
  caller: Caller,
  { timeoutMs = TIMEOUT_MS, mostBytes = Infinity }: ExecOptions = {},
): Promise<ExecResult> {
  const { WebSocket } = await import('ws');
  const session = await transport.credentials.session();
  const socket = new WebSocket(url, PROTOCOLS, actingAs(caller, session));
  const frames: Buffer[] = [];
  let refusal: ApiError | undefined;
  let bytes = 0;
  socket.on('message', (frame: Buffer) => {
    while (bytes > mostBytes) bytes -= frames.shift()?.length ?? 0;
    frames.push(frame);
    bytes += frame.length;
  });
  socket.on('unexpected-response', (_request, { statusCode = 0 }) => {
    const hint = statusCode === 403 ? ': cannot get or create resource "pods/exec"' : '';
    refusal = new ApiError(statusCode, { message: `exec was answered with ${statusCode}${hint}` });
    socket.terminate();
  });
  const timer = Number.isFinite(timeoutMs) ? setTimeout(() => socket.terminate(), timeoutMs) : undefined;
  const cause = await once(socket, 'close', { signal: caller.signal }).then(
    () => undefined,
    (error: unknown) => error,
  );
  clearTimeout(timer);
  socket.on('error', () => undefined).terminate();
  caller.signal?.throwIfAborted();
  if (refusal?.code === 401) transport.credentials.reject(session);
  if (refusal) throw refusal;

  const channel = (id: number): Buffer =>
    Buffer.concat(frames.filter((frame) => frame[0] === id).map((frame) => frame.subarray(1)));
  const report = channel(STATUS).toString();
  if (!report) throw new ApiError(0, { message: 'the connection to the pod ended before its command did' }, { cause });
  const status = JSON.parse(report) as Status & { status: string };
  const output = { stdout: channel(STDOUT), stderr: channel(STDERR).toString() };
  if (status.status === 'Success') return { ...output, exitCode: 0 };
  if (status.reason === 'NonZeroExitCode' || status.message?.includes('executable file not found')) {
    const code = status.details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message;
    return { ...output, failure: output.stderr.trim() || status.message, ...(code && { exitCode: Number(code) }) };
  }
  throw new ApiError(500, status);
}
