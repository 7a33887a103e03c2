import type { DataConverter } from '@temporalio/common';
import type { WorkerInterceptors, WorkerOptions } from '@temporalio/worker';
import { packaged } from '../packaged.js';

export const workflowBundle = { codePath: packaged('dist/workflow-bundle.js') };

/** Converters and workflow interceptors run inside the bundle. With any of them, Temporal bundles anew at the start. */
export function workflowCodeFor(
  { payloadConverterPath, failureConverterPath }: DataConverter,
  { workflowModules = [] }: WorkerInterceptors = {},
): Pick<WorkerOptions, 'workflowBundle' | 'workflowsPath'> {
  const needsOwnBundle = payloadConverterPath || failureConverterPath || workflowModules.length > 0;
  return needsOwnBundle ? { workflowsPath: packaged('dist/workflows/index.js') } : { workflowBundle };
}
