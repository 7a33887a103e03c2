import { asJson } from '../collections.js';
import { ignoring } from '../kube/errors.js';
import { Kube, type Selection } from '../kube/kube.js';
import { describeFreeze, type Freeze } from '../protocol/failures.js';
import type { KubeObject } from '../protocol/objects.js';
import { truncated } from '../protocol/text.js';

// A freeze is a Lease, which every account that may deploy can read. A ConfigMap repeats it for the `view` role.

const NAME = 'falsework-freeze';
const LABEL = 'falsework.dev/freeze';
const LEASE = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };
const COPY = { apiVersion: 'v1', kind: 'ConfigMap' };

export const FREEZES: Selection = { ...COPY, labelSelector: LABEL };

export async function readFreeze(kube: Kube, namespace: string): Promise<Freeze | undefined> {
  const lease = await kube.get({ ...LEASE, name: NAME, namespace }).catch(ignoring(403));
  return lease && freezeIn(lease);
}

/** Nothing once its time is up. */
export function freezeIn({
  metadata: { namespace = '', annotations = {}, creationTimestamp = '' },
}: KubeObject): Freeze | undefined {
  const [reason = 'no reason was given', by, since = creationTimestamp, until, environment] = [
    'reason',
    'by',
    'since',
    'until',
    'environment',
  ].map((field) => annotations[`freeze.falsework.dev/${field}`]);
  return Date.parse(until ?? '') <= Date.now()
    ? undefined
    : asJson({ namespace, reason, by, since, until, environment });
}

export async function writeFreeze(kube: Kube, { namespace, ...fields }: Freeze): Promise<void> {
  const annotations = Object.fromEntries(
    Object.entries(fields).map(([field, value]) => [`freeze.falsework.dev/${field}`, value]),
  );
  const metadata = { name: NAME, namespace, labels: { [LABEL]: 'true' }, annotations };
  for (const kind of [LEASE, COPY]) await kube.apply({ ...kind, metadata });
}

/** Returns the freeze that was in force, if one was. Nothing of it stays but an Event. */
export async function liftFreeze(kube: Kube, namespace: string, by = 'someone'): Promise<Freeze | undefined> {
  const freeze = await readFreeze(kube, namespace);
  for (const kind of [LEASE, COPY]) await kube.delete({ ...kind, name: NAME, namespace });
  const event = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `${NAME}.${Date.now()}`, namespace },
    involvedObject: { ...COPY, name: NAME, namespace },
    reason: 'Unfrozen',
    type: 'Normal',
    lastTimestamp: new Date().toISOString(),
  };
  if (freeze)
    await kube
      .create({ ...event, message: truncated(`Lifted by ${by}. It was ${describeFreeze(freeze)}`, 1000) })
      .catch(ignoring(403));
  return freeze;
}
