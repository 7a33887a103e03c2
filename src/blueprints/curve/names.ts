import { safeName } from '../../plan/blueprint.js';
import type { Member } from './model.js';

/** Keeps a name that Kubernetes takes for an object and for a label's value, dots included. */
export function objectName(text: string): string {
  const valid = text.length <= 63 && text.split('.').every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part));
  return valid ? text : safeName(text);
}

export function daemonName({ role, id }: Member): string {
  return objectName(`curve-${role}-${id}`);
}

/** a, b, … z, aa, ab, … */
export function letters(index: number): string {
  const last = String.fromCharCode(97 + (index % 26));
  return index < 26 ? last : letters(Math.floor(index / 26) - 1) + last;
}
