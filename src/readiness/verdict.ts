export interface Verdict {
  state: 'ready' | 'waiting' | 'failed';
  message: string;
}

export const ready = (message: string): Verdict => ({ state: 'ready', message });
export const waiting = (message: string): Verdict => ({ state: 'waiting', message });
export const failed = (message: string): Verdict => ({ state: 'failed', message });
