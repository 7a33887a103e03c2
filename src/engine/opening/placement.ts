import type { KindRef } from '../../kube/discovery.js';
import { KindNotServed } from '../../kube/errors.js';
import type { Plan, Step } from '../../plan/schema.js';
import { suggestion } from '../../plan/suggest.js';
import { duplicatesIn, objectPath } from '../../plan/validate.js';
import { groupKindOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import { InvalidInput, type Problem } from '../../protocol/problems.js';
import { remembered } from '../batches.js';
import { isDefinition } from '../kinds.js';
import { isBuiltIn } from '../phases.js';
import type { Session } from '../session.js';

type Definition = KubeObject<{ group?: string; scope?: string; names?: { kind?: string } }>;

/** The group and kind that a CRD defines, as `groupKindOf` writes them. */
export function definedBy(definition: KubeObject): string {
  const { spec } = definition as Definition;
  return `${spec?.names?.kind}.${spec?.group}`;
}

/** Gives each namespaced object its namespace, takes it from the others, and refuses kinds that cannot exist. */
export async function place(session: Session, plan: Plan, isAsWritten: boolean): Promise<Plan> {
  const objects = plan.spec.steps.flatMap((step) => step.objects);
  const defined = new Map(
    objects.filter(isDefinition).map((each) => [definedBy(each), (each as Definition).spec?.scope !== 'Cluster']),
  );
  const scopes = new Map<string, Promise<boolean | KindNotServed>>();
  const scopeOf = (kind: KindRef): Promise<boolean | KindNotServed> =>
    remembered(
      scopes,
      `${kind.apiVersion} ${kind.kind}`,
      async () => defined.get(groupKindOf(kind)) ?? lookUp(session, kind),
    );
  await Promise.all(objects.map(scopeOf));

  const problems: Problem[] = [];
  const steps: Step[] = [];
  for (const [stepIndex, step] of plan.spec.steps.entries()) {
    const placed: KubeObject[] = [];
    for (const [index, object] of step.objects.entries()) {
      const scope = await scopeOf(object);
      if (scope instanceof KindNotServed) {
        const path = isAsWritten ? objectPath(step, stepIndex, index, ['kind']) : undefined;
        const hint = suggestion(object.kind, scope.served);
        if (hint || isBuiltIn(object.apiVersion))
          problems.push({ path, message: `${labelOf(object)}: ${scope.message}${hint}` });
        else session.warn({ path, message: `${scope.message} yet; step ${step.name} will wait for it` });
      }
      const namespace = object.metadata.namespace || (step.namespace ?? plan.metadata.namespace);
      placed.push(withNamespace(object, scope === false ? undefined : namespace));
    }
    steps.push({ ...step, objects: placed });
  }
  const result = { ...plan, spec: { ...plan.spec, steps } };
  // Two steps in different namespaces may hold the same cluster-wide object.
  const unscoped = steps.map((step) => ({ ...step, namespace: undefined }));
  problems.push(...duplicatesIn({ ...plan, spec: { steps: unscoped } }));
  if (problems.length > 0) throw new InvalidInput(problems);
  return result;
}

async function lookUp(session: Session, kind: KindRef): Promise<boolean | KindNotServed> {
  try {
    return (await session.worker.resource(kind)).namespaced;
  } catch (error) {
    if (error instanceof KindNotServed) return error;
    throw error;
  }
}

/** Also drops what `kubectl get` leaves in a manifest, which would tie it to an object of the past. */
function withNamespace(object: KubeObject, wanted: string | undefined): KubeObject {
  const { namespace, uid, resourceVersion, generation, creationTimestamp, managedFields, ...metadata } =
    object.metadata;
  return { ...object, metadata: wanted ? { ...metadata, namespace: wanted } : metadata };
}
