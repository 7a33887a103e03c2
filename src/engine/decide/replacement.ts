import { ownerOf } from '../../plan/phases.js';
import type { Step } from '../../plan/schema.js';
import { isMapping, keyOf, labelOf, refOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { releaseLabel } from '../../protocol/workflows.js';
import { hasPods } from '../../readiness/index.js';
import { markedBy } from '../../release/marks.js';
import { contains } from '../model/fields.js';
import { isJob, isService, isStatefulSet, rolls } from '../model/kinds.js';
import { isHelper, type PlanIndex, type PlanItem } from '../model/plan-index.js';
import { claimsOf } from '../model/pod-spec.js';
import { deletesItsClaims } from '../model/stateful-sets.js';
import { isTask } from '../model/tasks.js';
import type { Change } from './compare.js';
import { holdsData } from './deletion.js';
import type { Goal } from './goal.js';
import type { Entries } from './ownership.js';
import type { PruneCandidate } from './pruning.js';
import type { Live } from './snapshot.js';

/** Why an object with an immutable change may not be deleted and made again. */
export function obstacleToReplacing(index: PlanIndex, step: Step, live: KubeObject): string | undefined {
  if (deletesItsClaims(live)) return 'replacing it would delete its claims; first set its whenDeleted policy to Retain';
  if (holdsData(live)) return 'it may hold data, so it is never replaced';
  if (isTask({ step, object: live })) return step.run === 'once' ? 'it runs once, so it is never replaced' : undefined;
  if (index.mayReplace(step)) return undefined;
  // Nobody can edit the steps that a blueprint makes.
  if (index.stored.kind !== 'Plan') return 'to recreate it, delete it and deploy again';
  return `to delete and recreate it, set "replace: true" on step ${ownerOf(step)}`;
}

/** The server lists the fields of a StatefulSet that may change, and not the one that did. */
export function statefulSetCause(live: KubeObject, { spec }: KubeObject): string | undefined {
  if (!isStatefulSet(live) || !isMapping(spec)) return undefined;
  const fields = ['selector', 'serviceName', 'podManagementPolicy', 'volumeClaimTemplates'];
  const changed = fields.filter((field) => !contains(live.spec, { [field]: spec[field] }));
  return changed.map((field) => `spec.${field}: field is immutable`).join('; ') || undefined;
}

/** The workloads of other kinds that could be running under a new workload's name, on its claims. */
export function namesakesOf({ object, step }: PlanItem, entries: Entries): ObjectRef[] {
  if (!rolls(object) || isHelper(step) || claimsOf(object).length === 0) return [];
  const refs = ['Deployment', 'StatefulSet'].map((kind) => ({ ...refOf(object), kind }));
  return refs.filter((ref) => ref.kind !== object.kind && !entries[keyOf(ref)]);
}

/** A new workload must not start on the claim of someone else's namesake. Adopting makes that one ours to replace. */
export function decidePredecessors(
  { index, options }: Goal,
  live: Live,
  entries: Entries,
  created: Change[],
  revision: number,
): { entries: Entries; problems: Problem[] } {
  const [adopted, problems]: [Entries, Problem[]] = [{}, []];
  for (const successor of created) {
    const namesakes = namesakesOf(successor, entries).flatMap((ref) => live.get(keyOf(ref)) ?? []);
    for (const old of namesakes.filter((each) => sharesClaim(each, successor.object))) {
      const owner = markedBy(old);
      if (owner || !options.adopt) {
        const remedy = owner
          ? `first remove that from release ${releaseLabel(owner)}`
          : 'to replace that, pass --adopt';
        problems.push(index.problemWith(successor, `would share its claim with ${labelOf(old)}; ${remedy}`));
        continue;
      }
      const place = { step: ownerOf(successor.step), order: entries[successor.key]?.order ?? 0 };
      adopted[keyOf(old)] = {
        ...refOf(old),
        ...place,
        uid: old.metadata.uid,
        unmarked: 'derived',
        adoption: { revision },
      };
    }
  }
  return { entries: { ...entries, ...adopted }, problems };
}

/** An object that holds what its successor needs is deleted first: two databases would corrupt one disk. */
export function decideSuccessions(
  index: PlanIndex,
  candidates: PruneCandidate[],
  changes: Change[],
): { candidates: PruneCandidate[]; problems: Problem[] } {
  const newcomers = changes.filter(
    ({ action, object, step }) => !isHelper(step) && (isService(object) || (action === 'create' && isDaemon(object))),
  );
  const problems: Problem[] = [];
  const ordered = candidates.map((candidate) => {
    const { entry, live, keptBecause } = candidate;
    const successor = !keptBecause && newcomers.find(({ object }) => succeeds(object, live));
    if (!successor) return candidate;
    const { name } = successor.step;
    const message = `takes the place of ${labelOf(live)}, which must be deleted first; allow that with "replace: true" on step ${ownerOf(successor.step)}`;
    if (!index.mayReplace(successor.step)) problems.push(index.problemWith(successor, message));
    return { ...candidate, entry: { ...entry, makesWayFor: name } };
  });
  return { candidates: ordered, problems };
}

function isDaemon(object: KubeObject): boolean {
  return hasPods(object) && !isJob(object);
}

function succeeds(object: KubeObject, old: KubeObject): boolean {
  if (isService(object)) return isService(old) && addressesOf(object).some((each) => addressesOf(old).includes(each));
  if (!isDaemon(old) || object.kind === old.kind || object.metadata.namespace !== old.metadata.namespace) return false;
  return object.metadata.name === old.metadata.name || sharesClaim(object, old);
}

/** What only one Service of a cluster can have. */
function addressesOf(service: KubeObject): unknown[] {
  const { ports, clusterIP, healthCheckNodePort } = isMapping(service.spec) ? service.spec : {};
  const nodePorts = Array.isArray(ports) ? ports.filter(isMapping).map(({ nodePort }) => nodePort) : [];
  return [...nodePorts, healthCheckNodePort, clusterIP].filter((address) => address && address !== 'None');
}

function sharesClaim(a: KubeObject, b: KubeObject): boolean {
  return claimsOf(a).some((claim) => claimsOf(b).includes(claim));
}
