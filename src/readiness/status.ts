import type { KubeObject } from '../protocol/objects.js';
import { isMapping } from '../protocol/objects.js';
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
}

/** Custom resources may hold anything in their status, so nothing about its shape is assumed. */
export function statusOf(object: KubeObject): Record<string, unknown> {
  return isMapping(object.status) ? object.status : {};
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  const { conditions } = statusOf(object);
  if (!Array.isArray(conditions)) return undefined;
  return conditions.findLast((each): each is Condition => isMapping(each) && each.type === type);
}

/** The condition, if it has the given status. */
export function conditionIf(object: KubeObject, type: string, status = 'True'): Condition | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === status ? condition : undefined;
}

/** Ends a message with the controller's own words, if it gave any. */
export function because(message: string, cause?: { reason?: string; message?: string }): string {
  const words = cause?.message || cause?.reason;
  return words ? `${message}: ${words}` : message;
}

/** Waiting, if what was observed is an earlier generation. A few controllers write the number as a string. */
export function behind({ metadata: { generation } }: KubeObject, observed: unknown): Verdict | undefined {
  if (generation === undefined || !/^-?\d{1,9}$/.test(String(observed)) || Number(observed) >= generation) return;
  return waiting(`its controller has not yet seen generation ${generation}`);
}

/** For kinds whose controller always writes `observedGeneration`, so that its absence means "not yet". */
export function unobserved(object: KubeObject): Verdict | undefined {
  const status = statusOf(object);
  if (Object.keys(status).length === 0) return waiting('its controller has not yet written a status');
  return behind(object, status.observedGeneration ?? 0);
}
