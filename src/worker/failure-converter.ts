import { DefaultFailureConverter } from '@temporalio/common';

/** Moves each failure's message and stack into a payload, since codecs encrypt only payloads. Temporal loads it by path. */
export const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: true });
