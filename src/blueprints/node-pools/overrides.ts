import { applyPatch } from 'rfc6902';
import type { BlueprintContext, FactQuery } from '../../plan/blueprint.js';
import { isMapping } from '../../protocol/objects.js';
import { formatPath, type Path } from '../../protocol/problems.js';
import type { Workload } from '../shared/templates.js';
import { GROUP, overriderSchema, type Entry } from './spec.js';
import { NODE_LABEL } from './workload.js';

export const OVERRIDER_QUERY: FactQuery = { apiVersion: `${GROUP}/v1alpha1`, kind: 'YurtAppOverrider', optional: true };

type Refuse = (path: Path, message: string) => void;

/** Returns what edits a pool's workload, in place, as the daemon's YurtAppOverrider says. */
export function overriderOf(context: BlueprintContext): (workload: Workload, pool: string) => void {
  const [overrider, rival] = (context.facts.overriders ?? []).filter(
    ({ subject }) => isMapping(subject) && subject.kind === 'YurtAppDaemon' && subject.name === context.name,
  );
  const name = overrider?.metadata.name;
  if (rival) context.refuse([], `is the subject of two YurtAppOverriders, "${name}" and "${rival.metadata.name}"`);
  const reported = new Set<string>();
  const refuse: Refuse = (path, message) => {
    const place = formatPath(path);
    if (!reported.has(place)) context.refuse([], `YurtAppOverrider "${name}": ${place}: ${message}`);
    reported.add(place);
  };
  const { data, error } = overriderSchema.safeParse(overrider ?? {});
  for (const { path, message } of error?.issues ?? []) refuse(path as Path, message);

  return (workload, pool) => {
    for (const [index, entry] of (data?.entries ?? []).entries()) {
      if (!covers(entry, pool)) continue;
      const refuseHere: Refuse = (path, message) => refuse(['entries', index, ...path], message);
      applyItems(workload, entry, refuseHere);
      applyPatches(workload, entry, pool, refuseHere);
    }
  };
}

function covers({ pools }: Entry, pool: string): boolean {
  return !pools.includes(`-${pool}`) && (pools.includes(pool) || pools.includes('*'));
}

function applyItems({ spec }: Workload, { items }: Entry, refuse: Refuse): void {
  const { containers, initContainers = [] } = spec.template.spec;
  for (const [index, { replicas, image }] of items.entries()) {
    if (replicas !== undefined) spec.replicas = replicas;
    if (!image) continue;
    const container = [...containers, ...initContainers].find(({ name }) => name === image.containerName);
    if (container) container.image = image.imageClaim;
    else refuse(['items', index, 'image'], `the template has no container "${image.containerName}"`);
  }
}

function applyPatches(workload: Workload, { patches }: Entry, pool: string, refuse: Refuse): void {
  for (const [index, { operation, path, value = null }] of patches.entries()) {
    const filled: unknown = JSON.parse(JSON.stringify(value).replaceAll('{{nodepool}}', pool));
    const patched = structuredClone(workload);
    const [error] = applyPatch(patched, [{ op: operation, path, value: filled }]);
    if (error) refuse(['patches', index], `the workload of pool "${pool}" has no ${path} to ${operation}`);
    else if (identityOf(patched) !== identityOf(workload)) {
      refuse(['patches', index], "would change the workload's kind, name, selector or pool");
    } else Object.assign(workload, patched);
  }
}

/** A patch may have removed any part. */
function identityOf({ apiVersion, kind, metadata, spec }: Partial<Workload>): string {
  const pool = spec?.template?.spec?.nodeSelector?.[NODE_LABEL];
  return JSON.stringify([apiVersion, kind, metadata?.name, metadata?.namespace, spec?.selector, pool]);
}
