import type { Kube } from '../kube/kube.js';
import type { Past } from '../plan/charts.js';
import type { StepInput } from '../plan/schema.js';
import type { KubeObject } from '../protocol/objects.js';
import type { Problem } from '../protocol/problems.js';

export type InputSource = { files: string[] } | { resource: unknown; baseDir?: string };

export interface ClusterAccess {
  kube: Kube;
  pastOf(release: { name: string; namespace: string }): Promise<Past>;
}

/** What plain manifests may set of the one step that they become. */
export type StepSettings = Pick<StepInput, 'wait' | 'grace' | 'replace' | 'protect'>;

export interface InputOptions {
  /** Overrides `metadata.name`. Plain manifests need it. */
  name?: string;
  /** Overrides `metadata.namespace`. */
  namespace?: string;
  /** For a resource that names no namespace. */
  defaultNamespace?: string;
  params?: Record<string, unknown>;
  step?: StepSettings;
  /** Whether this is a Plan or a blueprint's kind, rather than a plain manifest. */
  isResource(object: { apiVersion: string; kind: string }): boolean;
  /** The cluster to render charts against. Without it they are rendered offline. */
  cluster?: ClusterAccess;
}

export interface Input {
  /** Complete in itself: it names no file, kustomization or chart. It is not yet validated. */
  resource: KubeObject;
  /** The values that came from SOPS files. */
  decrypted: string[];
  /** Already located. */
  warnings: Problem[];
  /** Turns a problem with a path into `resource` into one that points at what the user wrote. */
  locate: (problem: Problem) => Problem;
}
