import { setTimeout as sleep } from 'node:timers/promises';
import { DEFINITION } from '../engine/model/kinds.js';
import { ignoring } from '../kube/errors.js';
import { messageOf } from '../protocol/problems.js';
import { desiredDestroy } from './desired-state.js';
import { Conflict, summarizeError } from './errors.js';
import { definitionName, type Kind } from './kinds.js';
import { acquireOwnership, releaseOwnership } from './ownership.js';
import type { Resource } from './resource.js';
import type { Runner } from './runner.js';
import type { StatusSummary } from './status.js';

/** How long a destroy may hold up a namespace that is being deleted. */
const NAMESPACE_GRACE_MS = 15_000;
const CLEANUP_MS = 2000;

/** Destroys a deleted resource's release, without waiting for the run. Returns nothing once the finalizer is off. */
export async function finalize(resource: Resource, kind: Kind, runner: Runner): Promise<StatusSummary | undefined> {
  const { kube } = resource.context;
  const [namespace, definition] = await Promise.all([
    kube.get({ apiVersion: 'v1', kind: 'Namespace', name: resource.release.namespace }).catch(ignoring(403)),
    kube.get({ ...DEFINITION, name: definitionName(kind) }),
  ]);
  const terminatingSince = namespace?.metadata.deletionTimestamp;
  // Deleting a CRD deletes every resource of its kind. Uninstalling the operator must not destroy their releases.
  if (definition?.metadata.deletionTimestamp && !terminatingSince)
    return skipDestroy(resource, runner, 'its CRD is being deleted');
  if (terminatingSince && Date.now() - Date.parse(terminatingSince) > NAMESPACE_GRACE_MS)
    return skipDestroy(resource, runner, 'its namespace is being deleted');

  try {
    await acquireOwnership(resource, { mayAdopt: true });
  } catch (error) {
    if (error instanceof Conflict) return skipDestroy(resource, runner, 'it belongs to another resource');
    // The account's rights are deleted with the namespace, and so is every object that it could have created.
    if (terminatingSince) return skipDestroy(resource, runner, 'its namespace is being deleted');
    return { phase: 'Deleting', ...summarizeError(error) };
  }
  const lastRun = await runner.sync(desiredDestroy(resource));
  if (lastRun.endedAt && !lastRun.fault) {
    await resource.setFinalizer(false);
    await releaseOwnership(resource);
    return undefined;
  }
  const activity = await runner.activity(lastRun);
  return { phase: 'Deleting', ...(lastRun.fault ?? { reason: 'Destroying', message: activity ?? '' }), activity };
}

/** Removes the finalizer even if Temporal is down, or the namespace's account has lost its rights. */
async function skipDestroy(resource: Resource, runner: Runner, why: string): Promise<undefined> {
  const cleanup = Promise.all([runner.cancelRuns(), releaseOwnership(resource).catch(ignoring(403))]).catch(
    (error: unknown) => resource.log('warn', `Cannot stop the last run: ${messageOf(error)}`),
  );
  await Promise.race([cleanup, sleep(CLEANUP_MS)]);
  await resource.setFinalizer(false);
  resource.log('info', `The release is not destroyed, since ${why}`);
}
