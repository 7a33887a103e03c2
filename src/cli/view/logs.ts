import type { LogLine } from '../../inspect/logs.js';

export function logLine({ step, pod, container, text }: LogLine): string {
  return `[${step} ${pod}/${container}] ${text}`;
}
