import type { KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { Related } from '../../readiness/index.js';
import type { ReleaseRecord, Revision } from '../../release/record.js';

/** The objects that exist, by `keyOf`. */
export type Live = ReadonlyMap<string, KubeObject>;

/** By the key of an object that holds data: all that could live in it or use it, or why that cannot be listed. */
export type Neighbours = ReadonlyMap<string, KubeObject[] | { unreadable: string }>;

/** What comparing some of a Plan's objects needs from the cluster. */
export interface Observed {
  /** Those objects, and the Secrets that their values come from. */
  live: Live;
  /** Captured files, by step and then by path. */
  files: ReadonlyMap<string, Record<string, string>>;
  autoscalers: KubeObject[];
  /** Where the custom kinds that are autoscaled keep their replicas, such as `.spec.instances`. */
  replicasPaths: ReadonlyMap<string, string>;
  /** The UIDs of the Jobs that have completed or have started a pod. */
  begunJobs: ReadonlySet<string | undefined>;
}

/** All that a decision depends on, besides its goal. */
export interface Snapshot extends Observed {
  record: ReleaseRecord;
  /** The record's resourceVersion. Absent if the cluster has no record. */
  version?: string;
  /** The run that is to act on the decision. Absent in a dry run. */
  runId?: string;

  /** The revisions of other runs. */
  history: Revision[];
  /** The captures of earlier revisions that are used again. */
  captures: Revision['captures'];
  /** The records of the releases that objects are taken from. */
  donors: ReleaseRecord[];
  /** The claims in the namespaces of the StatefulSets that join or leave the Plan, or whose size or claims may change. */
  claims: KubeObject[];
  /** The metadata of the pods beside the StatefulSets that have members. */
  pods: KubeObject[];
  neighbours: Neighbours;
  /** The claims, and the objects with owners, in the namespaces where objects may be deleted. */
  dependants: KubeObject[];

  /** By key: why an object cannot be read, when the webhook or APIService behind its kind is down. */
  unreadable: ReadonlyMap<string, { message: string }>;
  /** What the readiness of live objects depends on, by key. */
  related: ReadonlyMap<string, Related>;
}

/** What the API server said to a write that it tried and did not keep. */
export interface DryRun {
  /** The object as the write would leave it. */
  result?: KubeObject;
  /** Set if the write changes an immutable field. `faults` are then those of creating the object anew. */
  immutable?: string;
  faults: Problem[];
  /** The caller may not make the write, so nothing was learnt of it. */
  isForbidden?: true;
  warnings: string[];
}

/** By key. */
export type DryRuns = ReadonlyMap<string, DryRun>;
