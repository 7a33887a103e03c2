import type { Draft, StepContext } from '../input/steps.js';
import type { Past } from '../plan/charts.js';
import { chainOf, type Chain } from './chain.js';
import { isKept, keptValuesMessage, overwritesAmong, withLiveValues } from './generated-values.js';
import { actionForManifests, inNamespace } from './history.js';
import { separateHooks } from './hooks.js';
import { objectsIn } from './output.js';
import { stage } from './phases.js';

/** Gives manifests that were rendered elsewhere the meaning of their hooks and sync waves. */
export async function manifestChainOf(
  draft: Draft,
  namespace: string,
  { reader, cluster }: StepContext,
  past?: Past,
): Promise<Chain> {
  const objects = objectsIn(draft.objects);
  const placed = objects.map((object) => inNamespace(object, namespace));
  const action =
    cluster && past ? await actionForManifests(cluster.kube, past, String(draft.fields.name), placed) : 'install';

  // Each `helm template` makes up new passwords, and there is no telling which values those are.
  const overwrites =
    cluster && past && action !== 'upgrade' ? await overwritesAmong(cluster.kube, objects, namespace) : [];
  const spared = draft.objects.map((object) => {
    const overwrite = overwrites.find(({ secret, live }) => secret === object.value && isKept(live));
    if (overwrite) reader.warnings.push({ message: keptValuesMessage(overwrite) });
    return overwrite ? { ...object, value: withLiveValues(overwrite) } : object;
  });
  const { hooks, others } = separateHooks(spared, reader.warnings, 'manifests');
  return chainOf(draft, stage(hooks, others, action, namespace, 'manifests'), 'manifests');
}
