import type { ClientInterceptors } from '@temporalio/client';
import type { DataConverter } from '@temporalio/common';
import type { WorkerInterceptors } from '@temporalio/worker';
import { InvalidInput } from '../protocol/problems.js';
import { importFile } from './import-file.js';

/** What the module in `FALSEWORK_TEMPORAL_OPTIONS` may export. */
export interface OwnTemporalOptions {
  dataConverter?: DataConverter;
  clientInterceptors?: ClientInterceptors;
  workerInterceptors?: WorkerInterceptors;
}

const EXPORTS = ['dataConverter', 'clientInterceptors', 'workerInterceptors'];

export async function loadTemporalOptions(): Promise<OwnTemporalOptions> {
  const file = process.env.FALSEWORK_TEMPORAL_OPTIONS;
  if (!file) return {};
  const module = await importFile(file);
  // A misspelt export could otherwise leave payloads unencrypted in silence.
  const names = Object.keys(module);
  if (names.length > 0 && names.every((name) => EXPORTS.includes(name))) return module;
  const message = `it must export only ${EXPORTS.join(', ')}, and it exports ${names.join(', ') || 'nothing'}`;
  throw new InvalidInput([{ file, message }]);
}
