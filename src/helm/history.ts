import type { Past } from '../engine/contract.js';
import { rolls } from '../engine/model/kinds.js';
import { ignoring, KindNotServed } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import type { Plan, Step } from '../plan/schema.js';
import { refOf, type KubeObject } from '../protocol/objects.js';
import type { HelmReleaseName } from './helm-releases.js';
import type { HelmAction } from './phases.js';

/** The step that held a chart in a Plan. A chart is known by its release name and namespace, whatever its step is called. */
export function chartIn(
  plan: Plan | undefined,
  { releaseName, namespace }: HelmReleaseName,
  step: string,
): Step | undefined {
  const steps = plan?.spec.steps ?? [];
  const same = steps.filter(
    ({ rendering }) => rendering?.releaseName === releaseName && rendering.namespace === namespace,
  );
  const named = steps.find(({ name }) => name === step);
  // A step that had no chart then, as when it took the output of `helm template`, is where this one comes from.
  return same.find((each) => each === named) ?? same[0] ?? (named?.rendering || named?.isPostponed ? undefined : named);
}

/** Whether manifests are being installed or upgraded. `objects` name their namespaces. */
export async function actionForManifests(
  kube: Kube,
  { last, good }: Past,
  step: string,
  objects: KubeObject[],
): Promise<HelmAction> {
  const [succeeded, failed] = [good, last].map((plan) => plan?.spec.steps.find(({ name }) => name === step));
  if (succeeded) return 'upgrade';
  if (failed?.phases?.some(({ hook }) => hook?.endsWith('-install'))) return 'resume';
  if (await isRunning(kube, objects)) return 'upgrade';
  return failed ? 'resume' : 'install';
}

/** Whether a workload among these objects exists already, whoever made it. Its install is then over. */
export async function isRunning(kube: Kube, objects: KubeObject[]): Promise<boolean> {
  const live = await Promise.all(objects.filter((each) => rolls(each)).map((each) => liveOf(kube, each)));
  return live.some((each) => each && !each.metadata.deletionTimestamp);
}

/** Nothing for an object that may not be read. The deploy says so. */
export async function liveOf(kube: Kube, object: KubeObject): Promise<KubeObject | undefined> {
  return kube
    .get(refOf(object))
    .catch((error: unknown) => (error instanceof KindNotServed ? undefined : ignoring(400, 403)(error)));
}
