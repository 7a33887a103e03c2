export interface Verdict {
  state: 'ready' | 'waiting' | 'failed';
  message: string;
  /** When to judge again even if the object does not change, in the time of `Related.now`. */
  expiresAt?: number;
  /** It is ready, but some pods keep an older template until someone acts. */
  isHeldBack?: true;
}

export const TAKEN_ON_TRUST = 'exists; no rule knows its kind, so it is taken on trust';

/** Whether a custom resource counts as ready only because nothing says otherwise. */
export function isTakenOnTrust({ state, message }: Verdict): boolean {
  return state === 'ready' && message === TAKEN_ON_TRUST;
}

export const ready = (message: string): Verdict => ({ state: 'ready', message });
export const waiting = (message: string): Verdict => ({ state: 'waiting', message });
export const failed = (message: string): Verdict => ({ state: 'failed', message });
