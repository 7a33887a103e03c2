import { createHmac, randomBytes } from 'node:crypto';
import type { Facts } from '../plan/blueprint.js';
import type { Gate } from '../plan/members.js';
import type { FixedValue, Plan, Step } from '../plan/schema.js';
import type { Approval } from '../protocol/approvals.js';
import type { RunRef } from '../protocol/failures.js';
import { canonicalJson, type KubeObject, type ObjectRef } from '../protocol/objects.js';
import type { Authorship, Options } from '../protocol/options.js';
import type { Tally } from '../protocol/progress.js';
import type { Version } from '../protocol/version.js';

/** Of records and stored Plans. `upgrade.ts` reads the earlier ones. */
export const RECORD_FORMAT = 3;

export const DEFAULT_KEEP_REVISIONS = 10;

export type Outcome = 'running' | 'succeeded' | 'failed' | 'cancelled' | 'superseded' | 'interrupted';

export interface Destruction extends Authorship {
  startedAt: string;
  run: RunRef;
  approvals?: Approval[];
  brokeFreeze?: string;
}

export interface Revision extends Authorship {
  number: number;
  outcome: Outcome;
  /** The first line of the error, if there was one. */
  message?: string;
  rollbackTo?: number;
  /** The steps whose pods it restarts. It changes nothing else. */
  restarts?: string[];
  /** What answers for its run, such as `rollout/shop`. */
  partOf?: string;
  /** It was taken back as a bad version, so no rollback returns to it by default. */
  isUndone?: true;
  /** For how long it was watched after its deploy, and stayed healthy. */
  bakedMs?: number;
  /** The reasons that were given for skipping its gates, and for breaking a freeze. */
  skippedGates?: string;
  brokeFreeze?: string;
  /** `hiddenParams` are those that were not declared secret, and ended up in Secrets alone. */
  version?: Version & { shownParams: Record<string, unknown>; hiddenParams?: string[] };
  startedAt: string;
  endedAt?: string;
  run: RunRef;
  kind: string;
  /** With secrets masked, and long values cut. */
  params?: Record<string, unknown>;
  approvals?: Approval[];
  /** On the last revision before a destroy. */
  destroyed?: Destruction;
  /** Store digests: of the compiled Plan with its facts, and of the resource and parameters that it was made from. */
  plan: string;
  source: string;
  /** A digest of what lasts in the Plan. Deploys that agree on it are repeats. */
  essence: string;
  /** A digest of the charts' inputs and revisions. */
  charts?: string;
  /** By step: the store digest of a chart that was rendered when its step started. It replaces that step of the Plan. */
  renderings?: Record<string, string>;
  /** By step: a digest of what the files were captured from, and their store digest. */
  captures: Record<string, { from: string; files: string }>;
  /** Its Plan holds no secret value, so masking need not read it. */
  isPublic?: true;
  /** The store digest of the objects that this revision adopted, as they were before, by key. */
  adopted?: string;
}

/** What a revision stores. Every namespaced object in its Plan names its namespace. */
export interface StoredPlan {
  format: typeof RECORD_FORMAT;
  plan: Plan;
  /** The kind of the resource that it was compiled from. */
  kind: string;
  facts: Facts;
  secrets: string[];
  /** Those of `secrets` that may have been written into any object. */
  secretParameters?: string[];
}

/** What a revision stores of a chart that was rendered when its step started. */
export interface StoredRendering extends Pick<StoredPlan, 'secrets'> {
  step: Step;
  /** The objects that it adopted, as they were before, by key. */
  adopted?: Record<string, KubeObject>;
}

/** An object that the release has made, or is about to. */
export interface Entry extends ObjectRef {
  step: string;
  /** Objects are deleted from the highest order down. */
  order: number;
  uid?: string;
  /** Why the object with this UID may lack our mark: we are taking it over, or it came with an object of ours. */
  unmarked?: 'adopting' | 'derived';
  /** It left the Plan and stays on purpose. */
  kept?: true;
  /** As the last successful revision says. */
  protected?: true;
  /** As a revision says that has not succeeded. */
  pendingProtection?: true;
  /** A Namespace that was not there before the release. */
  created?: true;
  /** The revision that took it over, and whether a revision that holds it has succeeded since. */
  adoption?: { revision: number; succeeded?: true };
  /** A rollback goes past its adoption, so it returns to what it was and leaves the record. */
  givingBack?: true;
  /** A workload whose configuration changed before it carried a digest of that. */
  mustRestart?: true;
  /** A workload that has been written since the last success, whose containers have yet to show that they keep running. */
  isUnproven?: true;
  /** A digest of a custom resource's status from before a change, and until when its controller may take to react. */
  oldStatus?: { digest: string; until: number; generation?: number };
  /** When configuration changed that a workload reads, and is not restarted for. In milliseconds since the epoch. */
  staleSince?: number;
  /** How many members a workload has been given. If it has fewer, the others are down, and were never removed. */
  members?: number;
  /** The revision that last asked for a workload's restart. */
  restartedIn?: number;
  /** A StatefulSet as it is to be made again, while it is deleted in order to get larger claim templates. */
  successor?: KubeObject;
  /** A chart's Secret. The chart may have made up its values, and could not do so again. */
  mayBeMadeUp?: true;
  /** The claims that a StatefulSet mounts, which were someone else's before it was created. */
  foundClaims?: string[];
  /** The keys of a Secret whose values are generated. */
  generated?: string[];
  /** Set once a revision that wrote it has succeeded. A Job and a hook have none. */
  fingerprint?: Fingerprint;
  /** The step that deletes it before it writes a successor, which needs its name, claim or port. */
  makesWayFor?: string;
}

/** What it takes to judge a live object's health and drift without the release's Plan, which only few may read. */
export interface Fingerprint {
  /** A digest of the names of the fields that we own. Whoever changes or removes one takes it from us. */
  fields: string;
  /** A digest of its content, which is the same again once an edit is taken back. A Secret has none. */
  content?: string;
  /** Apart from both digests, since an autoscaler may come to set them. */
  replicas?: number;
  /** The fields that others may set. */
  shared?: string[][];
  /** It is false if the object only has to exist. */
  readiness?: false | { ready?: string; failed?: string };
}

/** One of the workloads whose members are being restarted, added or removed. */
export interface RolledWorkload extends ObjectRef {
  /** How many members it is to have, if that is not what it had. */
  size?: number;
  /** A StatefulSet's `updateRevision`, which all its pods are to have. */
  revision?: string;
  /** A Deployment is written only when its turn has come. This is the generation that it has until then. */
  oldGeneration?: number;
  /** Its value of the label `groupBy`. */
  group?: string;
}

/** How far a step has come with its members. It outlasts a run that does not finish it. */
export interface Roll {
  runId: string;
  /** By key, in the order of the Plan. */
  workloads: Record<string, RolledWorkload>;
  /** By member: the pod that is known to have recovered. */
  recovered: Record<string, string>;
  /** The members that led when they were last asked. */
  leaders: string[];
  /** The members that something has been done to, and that have yet to recover or to go. */
  inHand: string[];
  /** The member whose removal has begun, and what takes that back. */
  drain?: { member: string; hasRun?: true; cancel?: Gate };
  total: number;
  left: number;
  /** What it last waited for, masked. */
  held?: string;
}

/** What is known of a task: a Job, or a hook that runs to completion. */
export interface JobMark {
  /** Digests of the specs that count as having run. */
  done: string[];
  /** Those of the last few specs that ran before, for a rollback to a revision that failed. */
  earlier?: string[];
  /** A rollback took the Job away. It is remembered until it returns. */
  rolledBack?: true;
  once?: true;
  /** It only asks a question, so a rollback has nothing of it to undo. */
  isGate?: true;
  /** The UID of a Job that does not count, and is to be replaced. */
  stale?: string;
  /** What `done` was before a user asked for another run. It counts again if that deploy ends without starting one. */
  beforeRerun?: string[];
  /** The termination message of its last run, if an output uses that. */
  message?: string;
}

/** `holds` is set once a value's `after` has been seen to be met, which cannot be undone. */
export type FixedEntry = FixedValue & { holds?: true };

/** All that is known about a release. Objects and Jobs are keyed by `keyOf`. */
export interface ReleaseRecord {
  format: typeof RECORD_FORMAT;
  /** Keys every digest, so that none betrays a weak password. */
  salt: string;
  /** The run that opened the record last. */
  openedBy?: string;
  /** When that run started, in milliseconds since the epoch. */
  openedAt?: number;
  revisions: Revision[];
  /** How many revisions to keep, as the last run that said so did. */
  keepRevisions?: number;
  /** Those from before a destroy. Only `history` reads them, and their stored data is gone. */
  formerRevisions?: Revision[];
  /** Set if the run that opened the record last is a destroy. */
  destroying?: Destruction;
  objects: Record<string, Entry>;
  jobs: Record<string, JobMark>;
  /** Helpers that may exist. */
  helpers: ObjectRef[];
  fixed: FixedEntry[];
  /** The fixed values of the last revision, until it succeeds. */
  pendingFixed?: FixedEntry[];
  /** Values of generated keys that were not made from the salt, or are to stay masked after a rotation, by `SECRET_KEY/FIELD`. */
  passwords?: Record<string, string>;
  /** The measurements of the last run that had checks, by `STEP/CHECK`. */
  checks?: { runId: string; tallies: Record<string, Tally> };
  /** Digests of the versions that rollbacks have left. */
  heldVersions?: string[];
  /** By step or phase. */
  rolls?: Record<string, Roll>;
  /** Stored inputs that runs will need later, by how the IDs of those runs begin. */
  pins?: { idPrefix: string; input: string }[];
  /** The steps' outputs, by `STEP.NAME`. During a run, those that it has yet to read are absent. */
  outputs?: Record<string, unknown>;
  /** Those that were read from a hook, which a later deploy may not run again, by the output and its object. */
  hookOutputs?: Record<string, unknown>;
  /** What the run that opened the record last needs in order to decide a step as it starts. */
  deciding?: { options: Options; undecided: string[]; decided: string[] };
}

export function emptyRecord(): ReleaseRecord {
  const salt = randomBytes(32).toString('base64');
  return { format: RECORD_FORMAT, salt, revisions: [], objects: {}, jobs: {}, helpers: [], fixed: [] };
}

export function lastGood(revisions: Revision[]): Revision | undefined {
  return revisions.findLast((revision) => revision.outcome === 'succeeded');
}

/** Where a rollback goes by default, given the revisions before the one that it takes back. */
export function fallbackAmong(revisions: Revision[]): Revision | undefined {
  return lastGood(revisions.filter(({ isUndone }) => !isUndone));
}

/** For how long what a release holds has been watched after a deploy, and stayed healthy. */
export function bakedMsIn(revisions: Revision[]): number {
  const same = revisions.filter(({ essence, isUndone }) => essence === presentDigestOf(revisions) && !isUndone);
  return revisions.at(-1)?.outcome === 'succeeded' ? Math.max(0, ...same.map(({ bakedMs = 0 }) => bakedMs)) : 0;
}

/** Names what a release holds. Unlike a revision's number, it means the same after a destroy. */
export function presentDigestOf(revisions: Revision[]): string {
  return revisions.at(-1)?.essence ?? '';
}

export function storedDataOf({ revisions, pins = [] }: Pick<ReleaseRecord, 'revisions' | 'pins'>): Set<string> {
  return new Set([
    ...pins.map(({ input }) => input),
    ...revisions.flatMap(({ plan, source, captures, adopted, renderings = {} }) => [
      plan,
      source,
      ...Object.values(renderings),
      ...(adopted ? [adopted] : []),
      ...Object.values(captures).map(({ files }) => files),
    ]),
  ]);
}

/** A salted digest of JSON data, whatever the order of its keys. */
export function digestOf(salt: string, data: unknown): string {
  return createHmac('sha256', salt).update(canonicalJson(data)).digest('hex').slice(0, 32);
}
