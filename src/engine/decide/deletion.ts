import { groupBy } from '../../collections.js';
import { groupKindOf, isBuiltIn, keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import { DATA_KINDS, type DataKind } from '../../protocol/options.js';
import { listSome } from '../../protocol/text.js';
import type { ReleaseRef } from '../../protocol/workflows.js';
import { asksToBeKept, LABELS } from '../../release/marks.js';
import {
  dataKindOf,
  definedBy,
  isClaim,
  isDefinition,
  isJob,
  isNamespace,
  isStatefulSet,
  isVolume,
} from '../model/kinds.js';
import { claimsOf } from '../model/pod-spec.js';
import { deletesItsClaims, isNamedFor } from '../model/stateful-sets.js';
import { outcomeOf } from '../model/tasks.js';
import { casualtiesOf, mustOutlive, type Cascades } from './cascades.js';
import { isPreexisting } from './ownership.js';
import type { Neighbours } from './snapshot.js';

// Every deletion of a release's object is decided here: prune, destroy, rollback, helpers and replacement.

export interface DeletionContext extends Cascades {
  /** The kinds with data that the user has agreed to delete. All by default. */
  alsoDelete?: readonly DataKind[];
  /** Objects that stay whatever is decided, as they will then be. */
  staying?: KubeObject[];
  /** The keys of other objects that the run deletes or rewrites. What they use now does not count. */
  changing?: ReadonlySet<string>;
  neighbours: Neighbours;
}

/** Why an object stays, although its release has no more use for it. */
export type KeepReason =
  | {
      kind:
        | 'annotated'
        | 'in-every-namespace'
        | 'holds-the-record'
        | 'hook'
        | 'copy'
        | 'not-created'
        | 'protected-by-failure'
        | 'unconfirmed';
    }
  | { kind: 'holds-data'; consent: DataKind }
  | { kind: 'needed' | 'would-cascade' | 'takes-claims' | 'opens-data'; other: string }
  | { kind: 'unreadable'; cause: string }
  | { kind: 'given-back'; adoptedIn?: number };

export function describeKeeping(reason: KeepReason): string {
  switch (reason.kind) {
    case 'annotated':
      return 'its annotation says to keep it';
    case 'in-every-namespace':
      return 'every namespace has it';
    case 'holds-the-record':
      return "it holds the release's record";
    case 'hook':
      return 'it is a hook';
    case 'copy':
      return 'it has our label but another UID than the record has, as after a restore from backup';
    case 'not-created':
      return 'the release did not create it';
    case 'protected-by-failure':
      return 'a revision that failed or was undone protects it';
    case 'holds-data':
      return `it may hold data; --delete ${reason.consent} deletes it`;
    case 'needed':
      return `${reason.other} stays, and needs it`;
    case 'would-cascade':
      return `${reason.other} must stay, and would be deleted with it`;
    case 'takes-claims':
      return `deleting it would delete ${reason.other}; to allow that, pass --delete claims`;
    case 'opens-data':
      return `${reason.other} stays, and its data may need the password`;
    case 'unconfirmed':
      return 'its annotation asks for a confirmation; a deploy with --yes deletes it';
    case 'unreadable':
      return `cannot tell whether anything needs it: ${reason.cause}`;
    case 'given-back':
      return `it was taken over in revision ${reason.adoptedIn}, and is given back`;
  }
}

/** Whether deleting an object also deletes data, so that its neighbours must be read first. */
export function holdsData(object: KubeObject): boolean {
  return dataKindOf(object) !== undefined || deletesItsClaims(object);
}

export function isConsentedTo(object: KubeObject, alsoDelete: readonly DataKind[]): boolean {
  const dataKind = dataKindOf(object);
  return !dataKind || alsoDelete.includes(dataKind);
}

/** Of the objects that a run has no more use for, says which must stay, and why. All others may be deleted. */
export function reasonsToKeep(objects: KubeObject[], context: DeletionContext): Map<KubeObject, KeepReason> {
  const reasons = new Map<KubeObject, KeepReason>();
  for (const object of objects) {
    const reason = ownReason(object, context);
    if (reason) reasons.set(object, reason);
  }
  const { dependants = [], alsoDelete = DATA_KINDS } = context;
  const owners = new Set(dependants.flatMap(({ metadata }) => metadata.ownerReferences ?? []).map(({ uid }) => uid));
  // An object that is kept for another's sake may itself need something, so this repeats until nothing is added.
  for (let known = -1; known < reasons.size;) {
    known = reasons.size;
    const going = objects.filter((object) => !reasons.has(object));
    const staying = [...(context.staying ?? []), ...reasons.keys()];
    const owned = groupBy(staying.filter(ownerUidOf), ownerUidOf);
    const goingKeys = new Set([...going.map(keyOf), ...(context.changing ?? [])]);
    const goingUids = new Set(going.map(({ metadata }) => metadata.uid));
    for (const object of going) {
      const user = holdsData(object)
        ? (staying.find((each) => uses(each, object)) ?? liveUsersOf(object, goingKeys, context)[0])
        : owned.get(object.metadata.uid ?? 'none')?.[0];
      const mayCascade = owners.has(object.metadata.uid ?? '') || deletesItsClaims(object);
      const casualties = casualtiesOf(object, mayCascade ? dependants : [], goingUids);
      const casualty = casualties.find((each) => !goingKeys.has(keyOf(each)) && mustOutlive(object, each, context));
      const claims = alsoDelete.includes('claims') || object.kind === 'Pod' ? [] : casualties.filter(isClaim);
      if (user) reasons.set(object, { kind: 'needed', other: labelOf(user) });
      else if (casualty) reasons.set(object, { kind: 'would-cascade', other: labelOf(casualty) });
      else if (claims.length > 0) reasons.set(object, { kind: 'takes-claims', other: listSome(claims.map(labelOf)) });
    }
  }
  return reasons;
}

/** What lives in an object or uses it now, and is neither going nor owned by something that is. */
export function liveUsersOf(
  object: KubeObject,
  going: ReadonlySet<string>,
  { neighbours, release }: Pick<DeletionContext, 'neighbours' | 'release'>,
): KubeObject[] {
  const listed = neighbours.get(keyOf(object));
  if (!Array.isArray(listed)) return [];
  const byUid = new Map(listed.map((each) => [each.metadata.uid, each]));
  const goes = (each: KubeObject, depth = 0): boolean => {
    const { deletionTimestamp, ownerReferences = [], namespace } = each.metadata;
    if (deletionTimestamp || going.has(keyOf(each))) return true;
    const ownerGoes = (ref: (typeof ownerReferences)[number]): boolean => {
      const owner = byUid.get(ref.uid);
      if (owner) return depth < listed.length && goes(owner, depth + 1);
      // A built-in owner that the listing would show is gone, and the garbage collector is about to follow.
      const isGone = isBuiltIn(ref.apiVersion) && !isDefinition(object) && WORKLOAD_OR_SERVICE.test(ref.kind);
      return isGone || going.has(keyOf({ ...ref, namespace })) || going.has(keyOf(ref));
    };
    return ownerReferences.length > 0 && ownerReferences.every(ownerGoes);
  };
  const users = listed.filter((each) => uses(each, object) && !isBookkeeping(each, release) && !goes(each));
  // Messages name a Deployment rather than its pod.
  return users.sort((a, b) => Number(Boolean(ownerUidOf(a))) - Number(Boolean(ownerUidOf(b))));
}

const WORKLOAD_OR_SERVICE = /^(Deployment|ReplicaSet|StatefulSet|DaemonSet|Job|CronJob|Service)$/;
/** Kubernetes and controllers make these in any namespace, and they hold nothing that would be missed. */
const INCIDENTAL =
  /^(Endpoints|Lease\.coordination\.k8s\.io)\/|^ConfigMap\/.*\/(kube-root-ca|openshift-service-ca)\.crt$/;

function ownReason(
  object: KubeObject,
  { alsoDelete = DATA_KINDS, neighbours }: DeletionContext,
): KeepReason | undefined {
  if (asksToBeKept(object)) return { kind: 'annotated' };
  const consent = dataKindOf(object);
  if (!consent && isPreexisting(object)) return { kind: 'in-every-namespace' };
  if (consent && !alsoDelete.includes(consent)) return { kind: 'holds-data', consent };
  const listed = holdsData(object) && (neighbours.get(keyOf(object)) ?? { unreadable: 'it was not read' });
  return listed && 'unreadable' in listed ? { kind: 'unreadable', cause: listed.unreadable } : undefined;
}

/** Whether deleting `object` would delete `user`, or take its data away. */
export function uses(user: KubeObject, object: KubeObject): boolean {
  const { name, namespace } = object.metadata;
  if (isNamespace(object))
    return user.metadata.namespace === name && !isPreexisting(user) && !INCIDENTAL.test(keyOf(user));
  if (isDefinition(object)) return groupKindOf(user) === definedBy(object);
  if (isVolume(object)) return isClaim(user) && (user as KubeObject<{ volumeName?: string }>).spec?.volumeName === name;
  if (user.metadata.namespace !== namespace || keyOf(user) === keyOf(object) || hasEnded(user)) return false;
  if (deletesItsClaims(object)) return claimsOf(user).some((claim) => isNamedFor(object, claim));
  return isClaim(object) && (claimsOf(user).includes(name) || (isStatefulSet(user) && isNamedFor(user, name)));
}

/** Finished pods and Jobs, and the old ReplicaSets of a Deployment, will not mount anything again. */
function hasEnded(object: KubeObject): boolean {
  if (object.kind === 'ReplicaSet') return ownerUidOf(object) !== undefined;
  const { phase } = (object.status ?? {}) as { phase?: string };
  return isJob(object) ? outcomeOf(object) !== undefined : phase === 'Succeeded' || phase === 'Failed';
}

function ownerUidOf({ metadata }: KubeObject): string | undefined {
  return metadata.ownerReferences?.[0]?.uid;
}

function isBookkeeping({ metadata }: KubeObject, release: ReleaseRef): boolean {
  return metadata.namespace === release.namespace && metadata.labels?.[LABELS.bookkeepingOf] === release.name;
}
