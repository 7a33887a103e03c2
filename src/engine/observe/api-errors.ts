import { ApiError } from '../../kube/errors.js';

/** Each kind of object has its own way to say it. */
const IMMUTABLE =
  /immutable|may not (be )?changed?|may not be updated|cannot (be )?(change|update|modif)|updates to statefulset spec|updates to \S+ are forbidden|pod updates may not|only dynamically provisioned pvc/i;

/** Whether the server refused a change that would be fine in a new object. */
export function isImmutable(error: unknown): error is ApiError {
  if (!(error instanceof ApiError) || error.code !== 422) return false;
  return error.causes.some(({ field, message = '' }) => field !== 'metadata.uid' && IMMUTABLE.test(message));
}

/** The fields that cannot change, without the copy of their whole value that the server adds. */
export function immutableCause({ causes }: ApiError): string {
  const brief = (message: string): string =>
    (message.split('\n')[0] ?? '').replace(/^(Invalid value: .*: |Forbidden: )/, '');
  const refused = causes.filter(({ message = '' }) => IMMUTABLE.test(message));
  return refused.map(({ field, message = '' }) => `${field}: ${brief(message)}`).join('; ');
}

/** Whether a fenced write missed its object. */
export function isConflict(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  return error.code === 409 || (error.code === 422 && error.causes.some(({ field }) => field === 'metadata.uid'));
}
