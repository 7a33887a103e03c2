import { mapObjects, objectsIn, withSteps } from '../../plan/phases.js';
import type { Plan } from '../../plan/schema.js';
import { suggestion } from '../../plan/suggest.js';
import { duplicatesIn, type PlaceOf } from '../../plan/validate.js';
import { groupKindOf, isBuiltIn, labelOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { refuseAny, type Problem } from '../../protocol/problems.js';
import { definedBy, isDefinition, type Definition } from '../model/kinds.js';

/** What discovery says of a kind: its scope, or else which kinds its API version does serve. */
export type Discovered = { namespaced: boolean } | { message: string; served?: string[] };

export function typeOf({ apiVersion, kind }: KubeObject): string {
  return `${apiVersion} ${kind}`;
}

/** The kinds that a Plan defines itself. Their CRDs say more than discovery does. */
export function kindsDefinedIn(plan: Plan): Map<string, { namespaced: boolean }> {
  const definitions = objectsIn(plan).filter(isDefinition) as Definition[];
  return new Map(definitions.map((each) => [definedBy(each), { namespaced: each.spec?.scope !== 'Cluster' }]));
}

/** Gives each namespaced object its namespace, takes it from the others, and refuses kinds that cannot exist. */
export function place(
  plan: Plan,
  discovered: ReadonlyMap<string, Discovered>,
  placeOf: PlaceOf | undefined,
  recorded: ObjectRef[],
): { plan: Plan; warnings: Problem[] } {
  const defined = kindsDefinedIn(plan);
  const clusterWide = new Set(recorded.filter(({ namespace }) => !namespace).map(groupKindOf));
  const [problems, warnings]: [Problem[], Problem[]] = [[], []];
  const steps = plan.spec.steps.map((step) =>
    mapObjects(step, (objects) =>
      objects.map((object) => {
        const kind = defined.get(groupKindOf(object)) ?? discovered.get(typeOf(object)) ?? { namespaced: true };
        const namespace = object.metadata.namespace || (step.namespace ?? plan.metadata.namespace);
        if ('namespaced' in kind) return withNamespace(object, kind.namespaced ? namespace : undefined);
        const path = placeOf?.(step, object)?.concat('kind');
        const hint = suggestion(object.kind, kind.served ?? []);
        if (hint || isBuiltIn(object.apiVersion))
          problems.push({ path, message: `${labelOf(object)}: ${kind.message}${hint}` });
        else if (kind.served)
          warnings.push({ path, message: `${kind.message} yet; step ${step.name} will wait for it` });
        // A wrong guess would give the object another key, and its present one would then be pruned.
        return withNamespace(object, clusterWide.has(groupKindOf(object)) ? undefined : namespace);
      }),
    ),
  );
  // Two steps in different namespaces may hold the same cluster-wide object.
  const unscoped = steps.map((step) => ({ ...step, namespace: undefined }));
  problems.push(...duplicatesIn(withSteps(plan, unscoped), placeOf ?? (() => undefined)));
  refuseAny(problems);
  return { plan: withSteps(plan, steps), warnings };
}

/** Also drops what `kubectl get` leaves in a manifest, which would tie it to an object of the past. */
function withNamespace(object: KubeObject, wanted: string | undefined): KubeObject {
  const { namespace, uid, resourceVersion, generation, creationTimestamp, managedFields, ...metadata } =
    object.metadata;
  return { ...object, metadata: wanted ? { ...metadata, namespace: wanted } : metadata };
}
