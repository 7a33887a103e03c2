import { isDeepStrictEqual } from 'node:util';
import type { Kube } from '../kube/kube.js';
import type { Past } from '../plan/charts.js';
import { isForLater } from '../plan/phases.js';
import { parse } from '../plan/issues.js';
import { stepSchema, type RenderedChart, type Step } from '../plan/schema.js';
import type { KubeObject } from '../protocol/objects.js';
import { InvalidInput } from '../protocol/problems.js';
import { ProgramFailed } from '../programs.js';
import { fromRendering, type Sourced } from '../plan/sourced.js';
import { ClusterView } from './cluster-view.js';
import { stage, type Stage, type Staging } from './phases.js';
import { separateHooks } from './hooks.js';
import { decodeOutput, encodeOutput } from './output.js';
import { ChartRenderer } from './render.js';

export interface Surroundings {
  kube: Kube;
  past: Past;
  signal?: AbortSignal;
  /** `helm` on PATH by default. */
  program?: string;
}

/**
 * Renders a stored chart against the cluster as it is now, and returns the steps of its chain with their new objects.
 * Nothing if they are the same. Throws `InvalidInput`.
 */
export async function renderAgain(
  rendered: RenderedChart,
  links: Step[],
  { kube, past, ...helm }: Surroundings,
): Promise<Step[] | undefined> {
  const { source, ...record } = rendered;
  if (!source) return undefined;
  const { step, releaseName, namespace } = record;
  // A schema can name files and URLs, and the client has checked the values against it.
  const files = Object.entries(source.files).filter(([path]) => !path.endsWith('values.schema.json'));
  const request = {
    ...helm,
    files: Object.fromEntries(files),
    values: source.values,
    releaseName,
    namespace,
    step,
    nameOf: (path: string) => path,
  };
  // The chart's own CRDs are applied after this, so the cluster may not serve them yet.
  const definitions = links
    .filter((link) => !isHookLink(link, step))
    .flatMap((link) => notFromTemplates(link, record))
    .filter(({ kind }) => kind === 'CustomResourceDefinition');
  const { action, output, state } = await new ChartRenderer(request, new ClusterView(kube, definitions), past)
    .render()
    .catch((error: unknown) => {
      throw error instanceof ProgramFailed ? new InvalidInput([{ message: error.message }]) : error;
    });
  if (!source.isRequired && isDeepStrictEqual(output, decodeOutput(record.output))) return undefined;

  const objects = output.documents.map(({ path, value }) => fromRendering(value, path));
  const { hooks, others } = separateHooks(objects, []);
  const staging = stage(hooks, others, action, namespace);
  const stored = { ...record, ...state, output: encodeOutput(output), ownObjects: staging.own.length };
  return refilled(links, record, staging).map(({ writtenAt, ...link }) => ({
    ...(parse(stepSchema, link.rendered ? { ...link, rendered: stored } : link) as Step),
    ...(writtenAt && { writtenAt }),
  }));
}

/** The workflow has scheduled the steps already, so only their objects can change. */
function refilled(links: Step[], chart: RenderedChart, { before, own, after, later }: Staging): Step[] {
  const stages = [...before, ...after, ...Object.values(later).flat()];
  const stageOf = (link: Step): Stage | undefined =>
    stages.find(
      ({ suffix, fields }) =>
        link.name === `${chart.step}.${suffix}` &&
        fields.hook === link.hook &&
        isDeepStrictEqual({ ...link, ...fields }, link),
    );
  const due = links.filter((link) => isHookLink(link, chart.step) && !isForLater(link));
  const hasRoom = own.length === 0 || links.some(({ name }) => name === chart.step);
  if (!hasRoom || due.length !== before.length + after.length || !due.every(stageOf)) {
    throw new InvalidInput([
      { message: 'now that its needs are met, the chart has other hooks than before; deploy again' },
    ]);
  }
  const valuesOf = (objects: Sourced[]): KubeObject[] => objects.map(({ value }) => value as KubeObject);
  return links.map((link) => {
    if (link.name === chart.step) return { ...link, objects: [...notFromTemplates(link, chart), ...valuesOf(own)] };
    const hooks = stageOf(link);
    return hooks ? { ...link, objects: valuesOf(hooks.objects) } : link;
  });
}

function isHookLink({ name }: Step, step: string): boolean {
  return ![step, `${step}.gate`, `${step}.crds`].includes(name);
}

function notFromTemplates({ name, objects }: Step, { step, ownObjects }: RenderedChart): KubeObject[] {
  return name === step ? objects.slice(0, objects.length - ownObjects) : objects;
}
