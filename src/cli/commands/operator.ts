import { builtInBlueprints } from '../../blueprints/index.js';
import { withEncryption } from '../../client/encryption.js';
import { checkCluster } from '../../engine/observe/cluster.js';
import { Kube } from '../../kube/kube.js';
import { Operator } from '../../operator/operator.js';
import { DEFAULT_ACCOUNT } from '../../operator/permissions.js';
import { refuse } from '../../protocol/problems.js';
import { toMilliseconds } from '../../protocol/text.js';
import { clientFor, loadBlueprints } from '../connect.js';
import type { Flags } from '../flags.js';
import { serveHealth } from '../listen.js';
import { createLogger } from '../view/logger.js';
import { interruption } from '../view/terminal.js';

export async function operator(flags: Flags): Promise<void> {
  const { kubeconfig, context, maxRequests, kinds, namespaces, serviceAccount = DEFAULT_ACCOUNT } = flags;
  const [intervalMs, retryMs] = [toMilliseconds(flags.interval ?? '10m'), toMilliseconds(flags.retryAfter ?? '10s')];
  if (Math.min(intervalMs, retryMs) < 1000) refuse('--interval and --retry-after must be at least 1s');
  const log = createLogger(flags);
  const own = await loadBlueprints(flags);
  const client = await clientFor(flags);
  // The client reads the keys only at its first run, which is too late to report a mistake in them.
  withEncryption();
  const kube = Kube.connect({ kubeconfig, context, maxRequests });
  await checkCluster(kube, undefined);
  const signal = interruption();
  const running = new Operator({
    kube,
    client,
    blueprints: [...own, ...builtInBlueprints],
    kinds,
    namespaces,
    serviceAccount,
    intervalMs,
    retryMs,
    allowedUrls: flags.allowUrl,
    log,
  });
  if (flags.health) await serveHealth(flags.health, () => running.isReady, { metrics: running.metrics });
  log.info('Operator started', { cluster: kube.server, namespaces: namespaces ?? 'all', serviceAccount });
  await signal;
  log.info('Operator stopping');
  running.stop();
}
