export interface StatusCause {
  reason?: string;
  field?: string;
  message?: string;
}

/** The body of an API server's error reply. */
export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: { kind?: string; causes?: StatusCause[]; retryAfterSeconds?: number };
}

/** The API server refused a request, or with code 0, gave no answer. */
export class ApiError extends Error {
  override readonly name = 'ApiError';

  constructor(
    readonly code: number,
    readonly status: Status,
    options?: ErrorOptions,
  ) {
    super(status.message ?? `the API server answered ${code}`, options);
  }

  get causes(): StatusCause[] {
    return this.status.details?.causes ?? [];
  }

  /** How long the server asked us to stay away, within reason. */
  get retryAfterMs(): number {
    return Math.min(this.status.details?.retryAfterSeconds ?? 0, 60) * 1000;
  }

  /** The object itself is wrong. The server reports an apply that does not fit the schema as its own fault. */
  get isMalformed(): boolean {
    return this.code === 500 && /failed to create (typed|manager for existing)|error decoding/.test(this.message);
  }

  /** The server did not look at the request, so the error says nothing about it. */
  get isOutage(): boolean {
    return [0, 401, 429].includes(this.code);
  }

  get isNamespaceTerminating(): boolean {
    return this.causes.some(({ reason }) => reason === 'NamespaceTerminating');
  }

  /** The admission webhook that denied the request, or could not be asked. */
  get webhook(): string | undefined {
    return /(?:admission|failed calling) webhook "([^"]+)"/.exec(this.message)?.[1];
  }

  /** Whether the same request may succeed later. 401 may, because tokens are renewed. */
  get isTransient(): boolean {
    if (this.code === 403 && this.isNamespaceTerminating) return true;
    if (this.code === 403) return /not yet ready to handle request|status unknown for quota/.test(this.message);
    if (this.code === 405) return /custom resource definition is terminating/.test(this.message);
    return [0, 401, 408, 410, 429].includes(this.code) || (this.code >= 500 && !this.isMalformed);
  }
}

/** The cluster does not serve a kind, or not yet. */
export class KindNotServed extends Error {
  override readonly name = 'KindNotServed';

  constructor(
    readonly apiVersion: string,
    readonly kind: string,
    /** The kinds that this API version does have. */
    readonly served: string[],
  ) {
    super(`the cluster does not serve ${kind} in ${apiVersion}`);
  }
}

/** There is no kubeconfig, or it cannot be used. */
export class KubeconfigError extends Error {
  override readonly name = 'KubeconfigError';

  constructor(
    message: string,
    readonly isAbsent = false,
  ) {
    super(message);
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

export function isTransient(error: unknown): error is ApiError | KindNotServed {
  return error instanceof KindNotServed || (error instanceof ApiError && error.isTransient);
}

export function isFromWebhook(error: unknown): boolean {
  return error instanceof ApiError && error.webhook !== undefined;
}

/** Whether a cleanup should try again. A broken webhook may stay broken, and must not keep a run from ending. */
export function isWorthAwaiting(error: unknown): boolean {
  return isTransient(error) && !isFromWebhook(error);
}

/** For `.catch`: turns the given refusals into `undefined`. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}
