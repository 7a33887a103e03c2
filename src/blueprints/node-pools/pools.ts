import type { V1Taint } from '@kubernetes/client-node';
import type { BlueprintContext, FactQuery, KubeObject } from '../../plan/blueprint.js';
import { matchesSelector } from '../../protocol/selectors.js';
import { DEFINITION } from '../shared/objects.js';
import type { LabelSelector } from '../shared/templates.js';
import { GROUP } from './spec.js';

export type NodePool = KubeObject<{ taints?: V1Taint[] }>;

/** No one version is served by every release of OpenYurt. */
const VERSIONS = ['v1alpha1', 'v1beta1', 'v1beta2'];

export const POOL_QUERIES: Record<string, FactQuery> = {
  poolDefinition: { ...DEFINITION, name: `nodepools.${GROUP}` },
  ...Object.fromEntries(
    VERSIONS.map((version) => [version, { apiVersion: `${GROUP}/${version}`, kind: 'NodePool', optional: true }]),
  ),
};

export function matchingPools(selector: LabelSelector, context: BlueprintContext): NodePool[] {
  const path = ['spec', 'nodepoolSelector'];
  const listed = VERSIONS.flatMap((version) => context.facts[version] ?? []) as NodePool[];
  const pools = [...new Map(listed.map((pool) => [pool.metadata.name, pool])).values()]
    .filter(({ metadata }) => !metadata.deletionTimestamp && matchesSelector(selector, metadata.labels))
    .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  if (listed.length === 0 && !servesPools(context)) {
    context.refuse(path, 'the cluster serves no NodePools; without OpenYurt, a Plan step can use forEach.nodeLabel');
  } else if (pools.length === 0) {
    context.warn(path, 'matches no NodePool');
  }
  return pools;
}

/** Tells "there are no pools", which removes every workload, from "we cannot see them". */
function servesPools({ facts }: BlueprintContext): boolean {
  const [definition] = (facts.poolDefinition ?? []) as KubeObject<{ versions?: { name: string; served: boolean }[] }>[];
  return definition?.spec?.versions?.some(({ name, served }) => served && VERSIONS.includes(name)) ?? false;
}
