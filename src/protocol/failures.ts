import { InvalidInput, type Problem } from './problems.js';

export interface StepFailure {
  step: string;
  /** Such as `Deployment shop/web`. */
  object?: string;
  cause: string;
  pod?: string;
  container?: string;
  exitCode?: number;
  events?: string[];
  logs?: string[];
  /** With `rollbackOnFailure`: how the rollback went. */
  rollback?: string;
}

/** Names a workflow run, and the Temporal that it lives on. */
export interface RunRef {
  temporalAddress: string;
  temporalNamespace: string;
  workflowId: string;
  runId: string;
  /** Milliseconds since the epoch. Of two runs that supersede, the later one wins. */
  startedAt: number;
}

/** A step did not become ready. Helpers are gone, and everything else stays for inspection. */
export class StepFailed extends Error {
  override readonly name = 'StepFailed';

  constructor(readonly failure: StepFailure) {
    super(formatFailure(failure));
  }
}

/** Another run holds the release. */
export class Busy extends Error {
  override readonly name = 'Busy';

  constructor(readonly holder: RunRef) {
    super(
      `The release is busy with workflow ${holder.workflowId} (run ${holder.runId}, on ${holder.temporalAddress}). ` +
        'Wait for it or cancel it, or set ifBusy to wait or supersede.',
    );
  }
}

/** The run lost its release's lock, or was asked to give it up. */
export class Superseded extends Error {
  override readonly name = 'Superseded';
}

export interface Freeze {
  namespace: string;
  reason: string;
  by?: string;
  since: string;
  until?: string;
  /** The Fleet's environment that it is for, as `FLEET/ENVIRONMENT`. */
  environment?: string;
}

/** A namespace is frozen, so nothing was written. */
export class Frozen extends Error {
  override readonly name = 'Frozen';

  constructor(readonly freeze: Freeze) {
    super(
      `Namespace ${freeze.namespace} is ${describeFreeze(freeze)}. To go ahead all the same, pass --break-freeze REASON.`,
    );
  }
}

export function describeFreeze({ by, until, reason }: Freeze): string {
  return `frozen${by ? ` by ${by}` : ''}${until ? ` until ${until}` : ''}: ${reason}`;
}

export type RunError = InvalidInput | StepFailed | Busy | Frozen | Superseded;

/** A run's error in the form of a Temporal `ApplicationFailure`. */
export interface WireFailure {
  type?: string | null;
  message: string;
  details?: unknown[] | null;
}

export function toWire(error: unknown): (WireFailure & { type: string; details: unknown[] }) | undefined {
  const wire = ({ name, message }: Error, ...details: unknown[]): ReturnType<typeof toWire> => ({
    type: name,
    message,
    details,
  });
  // Thousands of problems would not fit a Temporal payload.
  if (error instanceof InvalidInput) return wire(error, error.problems.slice(0, 200));
  if (error instanceof StepFailed) return wire(error, error.failure);
  if (error instanceof Busy) return wire(error, error.holder);
  if (error instanceof Frozen) return wire(error, error.freeze);
  return error instanceof Superseded ? wire(error) : undefined;
}

/** Finds a run's error in the chain of causes that Temporal wraps around it. */
export function runErrorIn(error: unknown): RunError | undefined {
  if (typeof error !== 'object' || error === null) return undefined;
  if (toWire(error)) return error as RunError;
  const { type, message, details, cause } = error as WireFailure & { cause?: unknown };
  if (type === 'InvalidInput') return new InvalidInput(details?.[0] as Problem[]);
  if (type === 'StepFailed') return new StepFailed(details?.[0] as StepFailure);
  if (type === 'Frozen') return new Frozen(details?.[0] as Freeze);
  if (type === 'Busy') return new Busy(details?.[0] as RunRef);
  return type === 'Superseded' ? new Superseded(message) : runErrorIn(cause);
}

function formatFailure({ step, object, cause, pod, container, exitCode, events, logs, rollback }: StepFailure): string {
  const where = [
    pod && `pod ${pod}`,
    container && `container ${container}`,
    exitCode !== undefined && `exit code ${exitCode}`,
  ];
  const section = (title: string, lines: string[] = []): string[] =>
    lines.length > 0 ? [`${title}:`, ...lines.map((line) => `  ${line}`)] : [];
  return [
    `Step ${step} failed: ${object ? `${object}: ` : ''}${cause}`,
    where.filter(Boolean).join(', '),
    ...section('events', events),
    ...section('last log lines', logs),
    rollback,
  ]
    .filter(Boolean)
    .join('\n  ');
}
