import type { BlueprintContext, FactQuery, KubeObject, Path } from '../../plan/blueprint.js';

/** A ConfigMap or Secret that a resource names and does not supply. */
export interface Requirement {
  kind: 'ConfigMap' | 'Secret';
  name: string;
  key?: string;
  /** The field that names it. */
  path: Path;
}

const factName = ({ kind, name }: Requirement): string => `${kind}/${name}`;

export function queriesFor(requirements: Requirement[]): Record<string, FactQuery> {
  return Object.fromEntries(
    requirements.map((each) => [factName(each), { apiVersion: 'v1', kind: each.kind, name: each.name }]),
  );
}

export function found(requirement: Requirement, { facts }: BlueprintContext): KubeObject | undefined {
  return facts[factName(requirement)]?.[0];
}

export function refuseMissing(requirements: Requirement[], context: BlueprintContext): void {
  for (const requirement of requirements) {
    const { kind, name, key, path } = requirement;
    const object = found(requirement, context);
    if (!object) context.refuse(path, `${kind} "${name}" does not exist in namespace "${context.namespace}"`);
    else if (key && !Object.hasOwn(object.data ?? {}, key)) context.refuse(path, `${kind} "${name}" has no key ${key}`);
  }
}
