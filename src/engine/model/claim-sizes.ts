import { valueAt } from '../../collections.js';
import { isMapping, type KubeObject } from '../../protocol/objects.js';
import { quantityOf } from './fields.js';
import { isStatefulSet } from './kinds.js';
import { replicasOf, withSpec } from './pod-spec.js';
import { firstOrdinalOf, isClaimOf } from './stateful-sets.js';

// The API server lets nobody change a StatefulSet's `volumeClaimTemplates`, not even their sizes.

const STORAGE = ['spec', 'resources', 'requests', 'storage'];

interface Template {
  metadata?: { name?: string };
  spec?: { resources?: { requests?: object } };
}

function templatesOf(set: KubeObject | undefined): Template[] {
  const templates = set && isStatefulSet(set) && valueAt(set, ['spec', 'volumeClaimTemplates']);
  return Array.isArray(templates) ? templates.filter(isMapping) : [];
}

/** What a claim, or a template for claims, asks for. */
export function storageOf(claim: unknown): unknown {
  return valueAt(claim, STORAGE);
}

function twinIn(set: KubeObject | undefined, { metadata }: Template): Template | undefined {
  return templatesOf(set).find((each) => each.metadata?.name === metadata?.name);
}

function isLarger(claim: unknown, other: unknown): boolean {
  return quantityOf(storageOf(claim)) > quantityOf(storageOf(other));
}

/** Whether one of a StatefulSet's templates asks for more than the same template of another. */
export function hasLargerClaims(set: KubeObject | undefined, other: KubeObject | undefined): boolean {
  return templatesOf(set).some((template) => isLarger(template, twinIn(other, template)));
}

/** A StatefulSet whose templates are at least as large as another's. With `exactly`, they are just as large. */
export function withClaimSizesOf(other: KubeObject | undefined, set: KubeObject, { exactly = false } = {}): KubeObject {
  const sized = (template: Template): Template => {
    const twin = twinIn(other, template);
    if (!isLarger(twin, template) && !(exactly && isLarger(template, twin))) return template;
    const { spec = {} } = template;
    return {
      ...template,
      spec: {
        ...spec,
        resources: { ...spec.resources, requests: { ...spec.resources?.requests, storage: storageOf(twin) } },
      },
    };
  };
  const differs = hasLargerClaims(other, set) || (exactly && hasLargerClaims(set, other));
  return differs ? withSpec(set, { volumeClaimTemplates: templatesOf(set).map(sized) }) : set;
}

/** The claims of a live StatefulSet that a manifest makes larger, each as it is then to be. */
export function claimsToGrow(
  live: KubeObject | undefined,
  manifest: KubeObject,
  claims: KubeObject[],
): { claim: KubeObject; patch: object; storage: string }[] {
  if (!live || !hasLargerClaims(manifest, live)) return [];
  return claims
    .filter(({ metadata }) => metadata.namespace === live.metadata.namespace && !metadata.deletionTimestamp)
    .flatMap((claim) => {
      const stem = claim.metadata.name.replace(/-\d+$/, '');
      const template = templatesOf(manifest).find(({ metadata }) => stem === `${metadata?.name}-${live.metadata.name}`);
      if (!isLarger(template, claim) || !isMountedBy(live, claim)) return [];
      const storage = String(storageOf(template));
      return {
        claim,
        storage,
        patch: { metadata: { uid: claim.metadata.uid }, spec: { resources: { requests: { storage } } } },
      };
    });
}

function isMountedBy(set: KubeObject, claim: KubeObject): boolean {
  const place = Number(claim.metadata.name.split('-').at(-1)) - firstOrdinalOf(set);
  return (place >= 0 && place < (replicasOf(set) ?? 1)) || isClaimOf(set, claim);
}
