import { isMapping, type KubeObject } from '../protocol/objects.js';
import { waiting, type Verdict } from './verdict.js';

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
}

/** Other objects that a verdict depends on. */
export interface Related {
  /** The class of a PersistentVolumeClaim. */
  storageClass?: KubeObject;
  /** Whether the kind of a custom resource has the `status` subresource. */
  hasStatusSubresource?: boolean;
  /** The time, in milliseconds. Without it, the wait for a first status does not end. */
  now?: number;
}

const STATUSES = new Map<unknown, string>([
  ...['True', 'true', true].map((spelling) => [spelling, 'True'] as const),
  ...['False', 'false', false].map((spelling) => [spelling, 'False'] as const),
]);

const GENERATION = /^-?\d{1,9}$/;

const textOf = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);

/** Custom resources may hold anything in their status, so nothing about its shape is assumed. */
export function statusOf(object: KubeObject): Record<string, unknown> {
  return isMapping(object.status) ? object.status : {};
}

/** The last condition of each type. A few controllers write `true` for `True`. */
export function conditionsIn(holder: unknown): Condition[] {
  const listed: unknown[] = isMapping(holder) && Array.isArray(holder.conditions) ? holder.conditions : [];
  const byType = new Map<string, Condition>();
  for (const each of listed) {
    if (!isMapping(each) || typeof each.type !== 'string') continue;
    const status = STATUSES.get(each.status) ?? 'Unknown';
    byType.set(each.type, { ...each, type: each.type, status, reason: textOf(each.reason) });
  }
  return [...byType.values()];
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  return conditionsIn(object.status).find((each) => each.type === type);
}

/** The condition, if it has the given status. */
export function conditionIf(object: KubeObject, type: string, status = 'True'): Condition | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === status ? condition : undefined;
}

/** Ends a message with the controller's own words, if it gave any. */
export function because(message: string, cause?: { reason?: unknown; message?: unknown }): string {
  const words = textOf(cause?.message) || textOf(cause?.reason);
  return words ? `${message}: ${words}` : message;
}

/** Waiting, if what was observed is an earlier generation. A few controllers write the number as a string. */
export function behind({ metadata: { generation } }: KubeObject, observed: unknown): Verdict | undefined {
  if (generation === undefined || !GENERATION.test(String(observed)) || Number(observed) >= generation) return;
  return waiting(`its controller has not yet seen generation ${generation}`);
}

/** For kinds whose controller always writes `observedGeneration`, so that its absence means "not yet". */
export function unobserved(object: KubeObject): Verdict | undefined {
  const status = statusOf(object);
  if (Object.keys(status).length === 0) return waiting('its controller has not yet written a status');
  return behind(object, status.observedGeneration ?? 0);
}

/** Whether the status is known to be about the present generation. */
export function isCurrent(object: KubeObject): boolean {
  const { generation = 1 } = object.metadata;
  const observed = [statusOf(object), ...conditionsIn(object.status)].map(
    ({ observedGeneration }) => observedGeneration,
  );
  return generation === 1 || observed.includes(generation) || observed.includes(String(generation));
}

/** Whether a status says which generation it is about. */
export function tellsGeneration(object: KubeObject): boolean {
  return GENERATION.test(String(statusOf(object).observedGeneration));
}
