import { setTimeout as sleep } from 'node:timers/promises';
import { ignoring } from '../kube/errors.js';
import { messageOf } from '../protocol/problems.js';
import { DEFINITION } from './definitions.js';
import { Conflict, faultOf } from './faults.js';
import { destroyGoal } from './goals.js';
import { definitionName, type Kind } from './kinds.js';
import { claim, relinquish } from './ownership.js';
import type { Resource } from './resource.js';
import type { Runner } from './runner.js';
import type { Standing } from './status.js';

/** How long a destroy may hold up a namespace that is being deleted. */
const NAMESPACE_PATIENCE_MS = 15_000;
const TIDYING_MS = 2000;

/** Takes one step in deleting a resource. Returns nothing once the finalizer is off. */
export async function retire(resource: Resource, kind: Kind, runner: Runner): Promise<Standing | undefined> {
  const { kube } = resource.context;
  const [namespace, definition] = await Promise.all([
    kube.get({ apiVersion: 'v1', kind: 'Namespace', name: resource.release.namespace }).catch(ignoring(403)),
    kube.get({ ...DEFINITION, name: definitionName(kind) }),
  ]);
  const doomedAt = namespace?.metadata.deletionTimestamp;
  // Deleting a CRD deletes every resource of its kind. Whoever uninstalls an operator does not mean that.
  if (definition?.metadata.deletionTimestamp && !doomedAt) return letGo(resource, runner, 'its CRD is being deleted');
  if (doomedAt && Date.now() - Date.parse(doomedAt) > NAMESPACE_PATIENCE_MS)
    return letGo(resource, runner, 'its namespace is being deleted');

  try {
    await claim(resource, { mayAdopt: true });
  } catch (error) {
    if (error instanceof Conflict) return letGo(resource, runner, 'it belongs to another resource');
    // The account and its RoleBinding go with the namespace, and so does all that they could make.
    if (doomedAt) return letGo(resource, runner, 'its namespace is being deleted');
    return { phase: 'Deleting', ...faultOf(error) };
  }
  const attempt = await runner.pursue(destroyGoal(resource));
  if (attempt.endedAt && !attempt.fault) {
    await resource.setFinalizer(false);
    await relinquish(resource);
    return undefined;
  }
  const activity = await runner.activity(attempt);
  return { phase: 'Deleting', ...(attempt.fault ?? { reason: 'Destroying', message: activity ?? '' }), activity };
}

/** Tidies up if it can, but depends on neither Temporal nor the namespace's account. */
async function letGo(resource: Resource, runner: Runner, why: string): Promise<undefined> {
  const tidying = Promise.all([runner.halt(), relinquish(resource).catch(ignoring(403))]).catch((error: unknown) =>
    resource.log('warn', `Cannot stop the last run: ${messageOf(error)}`),
  );
  await Promise.race([tidying, sleep(TIDYING_MS)]);
  await resource.setFinalizer(false);
  resource.log('info', `The release is not destroyed, since ${why}`);
}
