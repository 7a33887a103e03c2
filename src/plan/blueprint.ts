import type * as z from 'zod';
import type { KubeObject } from '../protocol/objects.js';
import type { Path } from '../protocol/problems.js';
import type { PlanSpecInput } from './schema.js';

export * as z from 'zod';
export type { KubeObject } from '../protocol/objects.js';
export type { Path } from '../protocol/problems.js';
export { safeName, shortDigest } from './names.js';
export { secretRef } from './schema.js';
export type { FixedValue, LateValue, PlanSpecInput, SecretRef, StepInput } from './schema.js';

/**
 * Objects that a blueprint wants to see: one by name, or all that match. Namespaced kinds are read in the
 * release's namespace. A Secret arrives with its keys and without its values.
 */
export interface FactQuery {
  apiVersion: string;
  kind: string;
  name?: string;
  labelSelector?: string;
  /** The release's by default. */
  namespace?: string;
  /** Whether a kind that the cluster does not serve counts as "none found" instead of an error. */
  optional?: boolean;
}

/** What each query found. A listing that fails stops the deploy, so an empty list always means none. */
export type Facts = Record<string, KubeObject[]>;

export interface BlueprintContext {
  /** The release's name and namespace, which are the resource's. */
  name: string;
  namespace: string;
  apiVersion: string;
  /** Known when the resource lives in the cluster. */
  uid?: string;
  facts: Facts;
  /** Paths start at the resource's root: `['spec', 'nodes', 0]`. */
  warn(path: Path, message: string): void;
  /** Does not throw, so that all problems are reported together. The Plan is then discarded. */
  refuse(path: Path, message: string): void;
}

export interface StatusContext {
  name: string;
  namespace: string;
  phase: 'Progressing' | 'Ready' | 'Failed' | 'Deleting';
  message: string;
  /** The release's workloads as they now are, and the pods of its namespace. */
  workloads: KubeObject[];
  pods: KubeObject[];
}

/** A pure function from a resource, and the cluster facts that it asks for, to a Plan. */
export interface Blueprint<Spec = unknown> {
  /** The first is the one that `falsework crds` stores. */
  apiVersions: [string, ...string[]];
  kind: string;
  plural: string;
  /** Validates `spec`. A key that a strict object does not know is refused, with the likely word. */
  spec: z.ZodType<Spec>;
  /** Takes the evident meaning of a doubtful `spec`, such as a misspelt key, before it is validated. */
  normalize?(spec: Record<string, unknown>, warn: BlueprintContext['warn']): unknown;
  facts?(spec: Spec, name: string): Record<string, FactQuery>;
  plan(spec: Spec, context: BlueprintContext): PlanSpecInput;
  /** Secret values written out in the spec. If there are any, the resource is kept out of the history. */
  secrets?(spec: Spec): string[];
  /** Every kind that its Plans can hold, from which `falsework role` derives the permissions it needs. */
  creates?: { apiVersion: string; kind: string }[];
  /** Kinds in the release's namespace that it only reads, as facts or in `waitFor`. */
  reads?: { apiVersion: string; kind: string }[];
  /** The rules of the Roles in its Plans. Kubernetes lets an account grant only what it holds. */
  grants?: { apiGroups?: string[]; resources?: string[]; verbs: string[] }[];
  /** Fields that the operator adds to the resource's status. */
  status?(spec: Spec, context: StatusContext): Record<string, unknown>;
}

export function defineBlueprint<Spec>(blueprint: Blueprint<Spec>): Blueprint<Spec> {
  return blueprint;
}
