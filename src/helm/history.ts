import { ignoring, KindNotServed } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import { chartsIn, stepBehind, type Past } from '../plan/charts.js';
import type { Plan, RenderedChart, Step } from '../plan/schema.js';
import { groupKindOf, refOf, type KubeObject } from '../protocol/objects.js';
import type { HelmReleaseName } from './helm-releases.js';
import type { Action } from './phases.js';

const WORKLOADS = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps'];

/** What one revision holds of a chart or a step. The first release of Falsework recorded no more than the steps. */
export interface Earlier {
  rendered?: RenderedChart;
  steps: Step[];
}

/** A chart is known by its release name and namespace, whatever its step is called. */
export function chartIn(plan: Plan | undefined, chart: HelmReleaseName, step: string): Earlier | undefined {
  const rendered =
    plan &&
    chartsIn(plan).find(
      ({ releaseName, namespace }) => releaseName === chart.releaseName && namespace === chart.namespace,
    );
  if (rendered) return { rendered, steps: [] };
  const earlier = stepIn(plan, step);
  return earlier?.steps.some((each) => each.rendered) ? undefined : earlier;
}

function stepIn(plan: Plan | undefined, step: string): Earlier | undefined {
  const steps = plan?.spec.steps.filter(({ name }) => name === step || stepBehind(name) === step) ?? [];
  return steps.length > 0 ? { steps } : undefined;
}

/** Whether manifests are being installed or upgraded. `objects` name their namespaces. */
export async function actionForManifests(
  kube: Kube,
  { last, good }: Past,
  step: string,
  objects: KubeObject[],
): Promise<Action> {
  if (stepIn(good, step)) return 'upgrade';
  const failed = stepIn(last, step);
  if (failed)
    return failed.steps.some(({ hook }) => hook?.endsWith('-install')) || !(await isRunning(kube, objects))
      ? 'resume'
      : 'upgrade';
  return (await isRunning(kube, objects)) ? 'upgrade' : 'install';
}

/** Whether a workload among these objects exists already, whoever made it. Its install is then over. */
export async function isRunning(kube: Kube, objects: KubeObject[]): Promise<boolean> {
  const live = await Promise.all(
    objects.filter((each) => WORKLOADS.includes(groupKindOf(each))).map((each) => liveOf(kube, each)),
  );
  return live.some((each) => each && !each.metadata.deletionTimestamp);
}

/** Nothing for an object that is malformed or may not be read. Validation, or the deploy, says so. */
export async function liveOf(kube: Kube, object: KubeObject): Promise<KubeObject | undefined> {
  if (typeof object.metadata.name !== 'string' || object.metadata.name === '') return undefined;
  return kube
    .get(refOf(object))
    .catch((error: unknown) => (error instanceof KindNotServed ? undefined : ignoring(400, 403)(error)));
}

export function inNamespace(object: KubeObject, namespace: string): KubeObject {
  return { ...object, metadata: { ...object.metadata, namespace: object.metadata.namespace || namespace } };
}
