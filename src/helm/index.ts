import pLimit from 'p-limit';
import type { Past } from '../plan/charts.js';
import { findCycle, upstreamOf } from '../plan/graph.js';
import { hasHookAnnotation, isForLater } from '../plan/phases.js';
import { dnsLabel } from '../plan/schema.js';
import { keyOf, type KubeObject } from '../protocol/objects.js';
import { InvalidInput } from '../protocol/problems.js';
import type { Sourced } from '../plan/sourced.js';
import { emptied, type Draft, type StepContext } from '../input/steps.js';
import { chainOf, type Chain } from './chain.js';
import type { ChartUse, RenderedStep } from './chart-step.js';
import { ClusterView } from './cluster-view.js';
import { inNamespace } from './history.js';
import { stage } from './phases.js';
import { isObject, numberIn, separateHooks, SYNC_WAVE } from './hooks.js';
import { manifestChainOf } from './manifests.js';
import { objectsIn } from './output.js';

const CONCURRENT_RENDERS = 4;

type Rendered = { use: ChartUse; step: RenderedStep } | undefined;

/** Replaces each step that has a chart, hooks or sync waves by a chain of steps. */
export async function expand(drafts: Draft[], context: StepContext): Promise<Draft[]> {
  const hasCharts = drafts.some(({ fields }) => fields.chart !== undefined);
  const annotated = new Set(drafts.filter(hasAnnotatedManifests));
  if (!hasCharts && annotated.size === 0) return drafts;

  const { release, cluster } = context;
  // Validation refuses any other name, and the cluster must not be asked about it first.
  const isNamed = [release.name, release.namespace].every((name) => dnsLabel.safeParse(name).success);
  const hasHooks = [...annotated].some(({ objects }) => objectsIn(objects).some(hasHookAnnotation));
  const past = isNamed && (hasCharts || hasHooks) ? await cluster?.pastOf(release) : undefined;
  const charts = hasCharts ? await renderCharts(drafts, context, past) : [];

  const definitions = new Set<string>();
  const chains: Chain[] = [];
  for (const [index, draft] of drafts.entries()) {
    const chart = charts[index];
    if (chart) chains.push(chartChainOf(draft, chart, definitions, context));
    else if (annotated.has(draft))
      chains.push(await manifestChainOf(draft, namespaceOf(draft, context), context, past));
    else chains.push({ links: [draft], ends: [draft.fields.name] });
  }
  return withNeedsOnEnds(drafts, chains, context);
}

function hasAnnotatedManifests({ hasManifests, fields, objects }: Draft): boolean {
  const isAnnotated = (object: KubeObject): boolean => hasHookAnnotation(object) || numberIn(object, SYNC_WAVE) !== 0;
  return Boolean(hasManifests) && fields.chart === undefined && objectsIn(objects).some(isAnnotated);
}

/** Each chart is rendered after those that it needs, and sees their objects as if they were there already. */
async function renderCharts(drafts: Draft[], context: StepContext, past: Past | undefined): Promise<Rendered[]> {
  const { chartUseOf, renderStep } = await import('./chart-step.js');
  const limit = pLimit(CONCURRENT_RENDERS);
  const view = context.cluster && new ClusterView(context.cluster.kube);
  const uses = drafts.map((draft) => chartUseOf(draft, context));
  const nodes = drafts.map(({ fields: { name, needs } }) => ({
    name: String(filled(name, context)),
    needs: Array.isArray(needs) ? needs.map((need) => String(filled(need, context))) : [],
  }));
  const isSound = !findCycle(nodes) && new Set(nodes.map(({ name }) => name)).size === nodes.length;

  const renderings = new Map<number, Promise<Rendered>>();
  const renderingOf = (index: number): Promise<Rendered> => {
    const rendering = renderings.get(index) ?? render(index);
    renderings.set(index, rendering);
    return rendering;
  };
  const objectsOf = async (draft: Draft, index: number): Promise<KubeObject[]> => {
    const { definitions = [], objects = [] } = (await renderingOf(index))?.step ?? {};
    const lasting = draft.fields.temporary ? [] : [...draft.objects, ...definitions, ...objects];
    const values = lasting.map(({ value }) => ({ value: filled(value, context) }));
    return objectsIn(values).map((object) => inNamespace(object, namespaceOf(draft, context)));
  };
  const render = async (index: number): Promise<Rendered> => {
    const use = uses[index];
    if (!use) return undefined;
    const upstream = view && isSound ? upstreamOf(nodes, use.step) : new Set();
    const planned = await Promise.all(
      drafts.flatMap((draft, at) => (upstream.has(nodes[at]?.name) ? [objectsOf(draft, at)] : [])),
    );
    return {
      use,
      step: await limit(() => renderStep(use, context, view && past && { view: view.with(planned.flat()), past })),
    };
  };
  // Waiting for all, even after a failure, leaves no Helm running and reports the first in the Plan's order.
  const outcomes = await Promise.allSettled(drafts.map((_, index) => renderingOf(index)));
  return outcomes.map((outcome) => {
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  });
}

/** `definitions` are the keys of the CRDs that earlier charts brought. Two releases of one chart share them. */
function chartChainOf(
  draft: Draft,
  { use, step }: NonNullable<Rendered>,
  definitions: Set<string>,
  { reader }: StepContext,
): Chain {
  const isFirstCopy = (object: Sourced): boolean => !isObject(object) || !definitions.has(keyOf(object.value));
  const brought = step.definitions.filter(isFirstCopy);
  for (const object of objectsIn(brought)) definitions.add(keyOf(object));

  const { hooks, others } = separateHooks(step.objects, reader.warnings);
  const staging = stage(hooks, others, step.action, use.namespace);
  const chain = chainOf(draft, { ...staging, own: [...draft.objects, ...staging.own] }, 'chart', brought);
  const first = chain.links.find(({ fields, objects }) => objects.length > 0 && !isForLater(fields));
  if (!first) return { links: [emptied(draft, reader)], ends: [draft.fields.name] };
  const links = chain.links.map(({ fields }) => fields.name);
  if (step.record)
    first.fields = { ...first.fields, rendered: { ...step.record, links, ownObjects: staging.own.length } };
  return chain;
}

/** Whoever needs a step needs the end of its chain. */
function withNeedsOnEnds(drafts: Draft[], chains: Chain[], context: StepContext): Draft[] {
  const chainsByName = new Map(drafts.map(({ fields }, index) => [filled(fields.name, context), chains[index]]));
  const resolve = (need: unknown, seen: Chain[] = []): unknown[] => {
    const chain = chainsByName.get(filled(need, context));
    if (!chain || seen.includes(chain)) return [need];
    // A step with nothing but delete hooks and tests ends in its own needs.
    const isOwn = (end: unknown): boolean => chain.links.some(({ fields }) => fields.name === end);
    return chain.ends.flatMap((end) => (isOwn(end) ? [end] : resolve(end, [...seen, chain])));
  };
  return chains.flatMap(({ links }, index) =>
    links.map((link) => {
      const { needs } = link.fields;
      if (!Array.isArray(needs) || needs !== drafts[index]?.fields.needs) return link;
      return { ...link, fields: { ...link.fields, needs: needs.flatMap((need) => resolve(need)) } };
    }),
  );
}

function namespaceOf({ fields }: Draft, context: StepContext): string {
  return dnsLabel.safeParse(filled(fields.namespace, context)).data ?? context.namespace;
}

/** As it is, if it uses a parameter that only the worker can read. */
function filled(value: unknown, { parameters }: StepContext): unknown {
  try {
    return parameters.fill(value, (problem) => problem);
  } catch (error) {
    if (error instanceof InvalidInput) return value;
    throw error;
  }
}
