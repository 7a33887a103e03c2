import { randomBytes } from 'node:crypto';
import { ignoring } from '../../kube/errors.js';
import { Kube } from '../../kube/kube.js';
import { refOf } from '../../protocol/objects.js';
import { timestamp, type Pod } from './pod.js';

export async function recordEvent(
  kube: Kube,
  pod: Pod,
  {
    type,
    reason,
    message,
    container,
  }: { type: 'Normal' | 'Warning'; reason: string; message: string; container?: string },
): Promise<void> {
  const { name, namespace, uid } = pod.metadata;
  const list = pod.spec.containers.some((each) => each.name === container) ? 'containers' : 'initContainers';
  const now = timestamp(Date.now());
  const event = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `${name.slice(0, 200)}.${randomBytes(8).toString('hex')}`, namespace },
    involvedObject: { ...refOf(pod), uid, fieldPath: container && `spec.${list}{${container}}` },
    source: { component: 'kubelet', host: pod.spec.nodeName },
    ...{ type, reason, message, count: 1, firstTimestamp: now, lastTimestamp: now },
  };
  // A namespace that is being deleted takes no events.
  await kube.create(event, { fieldManager: 'kubelet' }).catch(ignoring(403, 404));
}
