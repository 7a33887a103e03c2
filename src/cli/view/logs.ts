import type { LogLine } from '../../engine/index.js';

export function logLine({ step, pod, container, text }: LogLine): string {
  return `[${step} ${pod}/${container}] ${text}`;
}
