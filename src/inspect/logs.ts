import { createInterface } from 'node:readline';
import type { V1ContainerStatus, V1LabelSelector, V1PodStatus } from '@kubernetes/client-node';
import { isJob } from '../engine/model/kinds.js';
import { PlanIndex, type PlanItem } from '../engine/model/plan-index.js';
import { configOf } from '../engine/model/pod-spec.js';
import { readIndex } from '../engine/observe/plans.js';
import { readMasks, readSecretValues } from '../engine/observe/secrets.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import { ApiError, hasCode } from '../kube/errors.js';
import { isSecret } from '../plan/late-values.js';
import { isNamedIn } from '../plan/phases.js';
import { suggestion } from '../plan/suggest.js';
import { refOf, type KubeObject } from '../protocol/objects.js';
import { messageOf, refuse } from '../protocol/problems.js';
import type { ReleaseRecord, Revision } from '../release/record.js';

export interface LogLine {
  step: string;
  pod: string;
  container: string;
  text: string;
}

export interface LogRequest {
  /** With a step, all its workloads. Without one, the Jobs and Pods of every step. */
  step?: string;
  /** Leaves out the pods that had finished before the revision began. */
  isNewOnly?: boolean;
  /** Of each container. By default, all since the revision began. */
  tailLines?: number;
  /** Lines are followed until this is true. */
  hasEnded(): Promise<boolean>;
  onLine(line: LogLine): void;
}

type Pod = KubeObject<unknown, V1PodStatus>;

const TICK_MS = 250;
/** After the run, for the last lines of the containers that are still being followed. */
const DRAIN_MS = 1000;
const ATTEMPTS = 5;

/** Gives the lines of a revision's pods, masked, as they are written. */
export async function followLogs(
  access: ReleaseAccess,
  record: ReleaseRecord,
  revision: Revision,
  request: LogRequest,
): Promise<void> {
  const index = await readIndex(access.store, record, revision);
  const workloads = workloadsOf(index, request.step);
  const namespaces = new Set(workloads.map(({ object }) => object.metadata.namespace));
  const subscriptions = [...namespaces].map((namespace) =>
    access.kube.watch({ apiVersion: 'v1', kind: 'Pod', namespace }, () => undefined),
  );
  const runEnded = new AbortController();
  const streams = new Map<string, Promise<void>>();
  const isOld = ({ metadata, status }: Pod): boolean =>
    ['Succeeded', 'Failed'].includes(status?.phase ?? '') &&
    Date.parse(metadata.creationTimestamp ?? '') < Date.parse(revision.startedAt) - 1000;

  const read = async ({ step, object }: PlanItem, pod: Pod, container: string, follow: boolean): Promise<void> => {
    const say = (text: string): void => request.onLine({ step: step.name, pod: pod.metadata.name, container, text });
    const kube = access.kube.with({ signal: follow ? runEnded.signal : undefined });
    const query = {
      container,
      follow,
      tailLines: request.tailLines,
      sinceTime: isJobOrPod(object) || request.tailLines ? undefined : revision.startedAt.replace(/\.\d+/, ''),
    };
    for (let [attempt, said] = [1, 0]; ; attempt++) {
      try {
        // Each pod has its own masks, since a step may have made a Secret since the last.
        const masks = await readMasks(
          access,
          index,
          record,
          await readSecretValues(access, index, configOf(pod).filter(isSecret)),
        );
        let seen = 0;
        for await (const line of createInterface({
          input: await kube.logStream(refOf(pod), query),
          crlfDelay: Infinity,
        })) {
          if (++seen <= said) continue;
          say(masks.text(line));
          said = seen;
        }
        return;
      } catch (error) {
        if ((follow && runEnded.signal.aborted) || hasCode(error, 404)) return;
        if (attempt === ATTEMPTS || hasCode(error, 403)) return say(`(this log cannot be read: ${messageOf(error)})`);
        await access.sleep(attempt * TICK_MS);
      }
    }
  };

  try {
    for (let isLast = false; !isLast;) {
      const refusal = subscriptions
        .map(({ watch }) => watch.error)
        .find((error) => error instanceof ApiError && !error.isTransient);
      if (refusal instanceof ApiError) throw refusal;
      isLast = subscriptions.every(({ watch }) => watch.synced || watch.error) && (await request.hasEnded());
      for (const pod of subscriptions.flatMap(({ watch }) => [...watch.objects.values()] as Pod[])) {
        const workload = workloads.find(({ object }) => isPodOf(object, pod));
        if (!workload || (request.isNewOnly && isOld(pod))) continue;
        for (const { name, restartCount } of startedContainersOf(pod)) {
          const key = `${pod.metadata.uid}/${name}/${restartCount}`;
          if (!streams.has(key)) streams.set(key, read(workload, pod, name, !isLast));
        }
      }
      if (!isLast) await access.sleep(TICK_MS);
    }
    setTimeout(() => runEnded.abort(), DRAIN_MS).unref();
    await Promise.all(streams.values());
  } finally {
    runEnded.abort();
    for (const subscription of subscriptions) subscription.close();
  }
}

export function workloadsOf({ items, steps }: PlanIndex, step: string | undefined): PlanItem[] {
  if (step !== undefined && !steps.has(step))
    refuse(`the release has no step named "${step}"${suggestion(step, steps.keys())}`);
  const hasPods = (object: KubeObject): boolean => isJobOrPod(object) || selectorOf(object).length > 0;
  return [...items.values()].filter((item) =>
    step ? isNamedIn([step], item.step) && hasPods(item.object) : isJobOrPod(item.object),
  );
}

function isJobOrPod(object: KubeObject): boolean {
  return isJob(object) || (object.apiVersion === 'v1' && object.kind === 'Pod');
}

function selectorOf({ spec }: KubeObject): [string, string][] {
  const { selector, template } = (spec ?? {}) as { selector?: V1LabelSelector; template?: KubeObject };
  return template ? Object.entries(selector?.matchLabels ?? template.metadata?.labels ?? {}) : [];
}

export function isPodOf(workload: KubeObject, { metadata }: KubeObject): boolean {
  const { name, namespace } = workload.metadata;
  if (metadata.namespace !== namespace) return false;
  if (isJob(workload))
    return metadata.ownerReferences?.some((owner) => owner.kind === 'Job' && owner.name === name) ?? false;
  return isJobOrPod(workload)
    ? metadata.name === name
    : selectorOf(workload).every(([key, value]) => metadata.labels?.[key] === value);
}

function startedContainersOf({ status }: Pod): V1ContainerStatus[] {
  const all = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return all.filter(({ state, lastState }) => state?.running ?? state?.terminated ?? lastState?.terminated);
}
