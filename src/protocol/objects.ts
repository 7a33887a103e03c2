/** The name under which Falsework owns the fields that it applies. */
export const FIELD_MANAGER = 'falsework';

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ManagedFields {
  manager: string;
  operation: 'Apply' | 'Update';
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFields[];
}

/** A Kubernetes object as plain JSON, exactly as it travels to and from the API server. */
export interface KubeObject<Spec = unknown, Status = unknown> {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec?: Spec;
  status?: Status;
  [field: string]: unknown;
}

export interface ObjectRef {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
}

export function refOf({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): ObjectRef {
  return namespace ? { apiVersion, kind, name, namespace } : { apiVersion, kind, name };
}

/** The API group, which is empty for core kinds. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** A kind with its group, as kubectl writes it: `Deployment.apps`, or `Service` in the core group. */
export function groupKindOf({ apiVersion, kind }: KindRef): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** Identifies an object whichever version of its API is used. */
export function keyOf(target: ObjectRef | KubeObject): string {
  const ref = 'metadata' in target ? refOf(target) : target;
  return `${groupKindOf(ref)}/${ref.namespace ?? ''}/${ref.name}`;
}

/** How messages name an object: `Deployment shop/web`. */
export function labelOf(target: ObjectRef | KubeObject): string {
  const { kind, name, namespace } = 'metadata' in target ? refOf(target) : target;
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Gives a namespace to an object that names none. */
export function inNamespace(object: KubeObject, namespace: string): KubeObject {
  return { ...object, metadata: { ...object.metadata, namespace: object.metadata.namespace || namespace } };
}

/** The groups that the API server itself serves. Others under `k8s.io` are custom. */
const BUILT_IN_GROUP =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

export function isBuiltIn(apiVersion: string): boolean {
  return BUILT_IN_GROUP.test(groupOf(apiVersion));
}

export type KindRef = Pick<ObjectRef, 'apiVersion' | 'kind'>;

/** JSON with the keys of each mapping in order. */
export function canonicalJson(data: unknown): string {
  return JSON.stringify(data, (_key, value: unknown) =>
    isMapping(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}
