import { makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import type { Flags } from './flags.js';
import { createLogger, type Logger } from './view/logger.js';

/** Sets up Temporal's logging and metrics for this process. Signals are left to the command. */
export function installRuntime(flags: Pick<Flags, 'logFormat' | 'logLevel' | 'metrics'>): Logger {
  const logger = createLogger(flags);
  Runtime.install({
    logger,
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} },
      ...(flags.metrics && { metrics: { prometheus: { bindAddress: flags.metrics }, metricPrefix: '' } }),
    },
  });
  return logger;
}
