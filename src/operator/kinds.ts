import type { Blueprint } from '../plan/blueprint.js';
import { PLAN_API_VERSION, planSpecSchema } from '../plan/schema.js';
import { suggestion } from '../plan/suggest.js';
import { groupOf, type KindRef } from '../protocol/objects.js';
import { refuse } from '../protocol/problems.js';

/** A kind that the operator can serve: Plan, or a blueprint's. */
export type Kind = Pick<
  Blueprint,
  'apiVersions' | 'kind' | 'plural' | 'spec' | 'creates' | 'reads' | 'grants' | 'status'
>;

const kindsIn = (apiVersion: string, ...kinds: string[]): KindRef[] => kinds.map((kind) => ({ apiVersion, kind }));

const PLAN: Kind = {
  apiVersions: [PLAN_API_VERSION],
  kind: 'Plan',
  plural: 'plans',
  spec: planSpecSchema,
  // A Plan can hold anything. These are what applications are commonly made of, and none of them grants a right.
  creates: [
    ...kindsIn('v1', 'ConfigMap', 'Secret', 'Service', 'ServiceAccount', 'PersistentVolumeClaim'),
    ...kindsIn('apps/v1', 'Deployment', 'StatefulSet', 'DaemonSet'),
    ...kindsIn('batch/v1', 'Job', 'CronJob'),
    ...kindsIn('autoscaling/v2', 'HorizontalPodAutoscaler'),
    ...kindsIn('networking.k8s.io/v1', 'Ingress'),
    ...kindsIn('policy/v1', 'PodDisruptionBudget'),
  ],
  reads: kindsIn('v1', 'Endpoints'),
};

export function definitionName({ plural, apiVersions }: Kind): string {
  return `${plural}.${groupOf(apiVersions[0])}`;
}

/** The kinds of these names, in the singular or the plural. Without names, all. */
export function kindsNamed(names: string[], blueprints: Blueprint[]): Kind[] {
  // A user's blueprint comes first, and takes the place of a built-in one.
  const all = [PLAN, ...blueprints].filter(
    (kind, index, kinds) => kinds.findIndex((other) => definitionName(other) === definitionName(kind)) === index,
  );
  const named = (name: string): Kind => {
    const found = all.find(({ kind, plural }) => [kind.toLowerCase(), plural].includes(name.toLowerCase()));
    if (found) return found;
    const cache = all.map(({ kind }) => kind);
    refuse(`"${name}" is not one of ${cache.join(', ')}${suggestion(name, cache)}`);
  };
  return names.length > 0 ? [...new Set(names.map(named))] : all;
}
