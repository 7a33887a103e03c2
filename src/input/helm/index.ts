import pLimit from 'p-limit';
import { chartSchema, dnsLabel } from '../../plan/schema.js';
import { refusal, within, type Sourced } from '../sourced.js';
import type { Draft, Fields, StepContext } from '../steps.js';
import { stage, type Stage } from './hook-steps.js';
import { separateHooks } from './hooks.js';
import { render, type ChartUse, type Rendering } from './render.js';

const CONCURRENT_RENDERS = 4;
const INHERITED = ['namespace', 'forEach', 'temporary', 'onDestroy', 'readiness', 'timeout', 'grace', 'replace'];

/** Replaces each step that has a chart by a chain of steps: hooks, the chart's objects, and hooks again. */
export async function expandCharts(drafts: Draft[], context: StepContext): Promise<Draft[]> {
  const limit = pLimit(CONCURRENT_RENDERS);
  const uses = drafts.map((draft) => chartUseOf(draft, context));
  // Waiting for all, even after a failure, leaves no Helm running and reports the first in the Plan's order.
  const outcomes = await Promise.allSettled(uses.map(async (use) => use && limit(() => render(use, context))));

  const definitions = new Set<string>();
  const isFirstCopy = ({ value }: Sourced): boolean => definitions.size < definitions.add(JSON.stringify(value)).size;
  const chains = drafts.map((draft, index) => {
    const [use, outcome] = [uses[index], outcomes[index]];
    if (outcome?.status === 'rejected') throw outcome.reason;
    if (!use || !outcome?.value) return [draft];
    // Two releases of one chart share its CRDs.
    return chainOf(
      draft,
      use,
      { ...outcome.value, definitions: outcome.value.definitions.filter(isFirstCopy) },
      context,
    );
  });
  return withNeedsOnLastLinks(drafts, chains, context);
}

/** Nothing if the step has no chart, or is too malformed to render it. Validation then says why. */
function chartUseOf({ fields, locate }: Draft, { parameters, release }: StepContext): ChartUse | undefined {
  if (fields.chart === undefined || (fields.objects !== undefined && !Array.isArray(fields.objects))) return undefined;
  const filled = parameters.fill({ name: fields.name, namespace: fields.namespace, chart: fields.chart }, locate);
  const chart = chartSchema.safeParse(filled.chart).data;
  const namespace = dnsLabel.safeParse(filled.namespace ?? release.namespace).data;
  if (!chart || !namespace || typeof filled.name !== 'string') return undefined;
  return { chart, step: filled.name, namespace, locate: within(locate, 'chart') };
}

function chainOf(draft: Draft, use: ChartUse, rendering: Rendering, { reader }: StepContext): Draft[] {
  const { hooks, others } = separateHooks(rendering.objects, reader.warnings);
  const { before, own, after } = stage(hooks, others, rendering.isUpgrade ? 'upgrade' : 'install', use.namespace);
  if (before.length + own.length + after.length + rendering.definitions.length === 0) {
    throw refusal(use.locate, 'the chart renders no objects');
  }

  const { chart, needs, ...fields } = draft.fields;
  let objects = [...draft.objects, ...own];
  if (before.length > 0 && rendering.definitions.length > 0) {
    before.unshift({ suffix: 'crds', fields: {}, objects: rendering.definitions });
  } else {
    objects = [...rendering.definitions, ...objects];
  }
  if (objects.length === 0 || before.length > 0) before.unshift(...takeGate(fields));

  const inherited = pick(fields, INHERITED);
  const toDraft = ({ suffix, fields: own, objects }: Stage): Draft => ({
    fields: { name: `${String(fields.name)}.${suffix}`, ...inherited, ...own },
    objects,
    locate: draft.locate,
  });
  const main = objects.length > 0 ? [{ ...draft, fields, objects }] : [];
  const chain = [...before.map(toDraft), ...main, ...after.map(toDraft)];
  return chain.map((link, index) => {
    const linkNeeds = index === 0 ? needs : [chain[index - 1]?.fields.name];
    return linkNeeds === undefined ? link : { ...link, fields: { ...link.fields, needs: linkNeeds } };
  });
}

/** What a step waits for before it changes anything must hold back its hooks too. */
function takeGate(fields: Fields): Stage[] {
  if (!fields.approval && !fields.waitFor) return [];
  const gate = pick(fields, ['approval', 'waitFor']);
  delete fields.approval;
  delete fields.waitFor;
  return [{ suffix: 'gate', fields: { ...gate, run: 'always' }, objects: [] }];
}

function pick(fields: Fields, names: string[]): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => names.includes(name)));
}

/** Whoever needs a chart's step needs its last hook. */
function withNeedsOnLastLinks(drafts: Draft[], chains: Draft[][], { parameters }: StepContext): Draft[] {
  const filled = (name: unknown): unknown => parameters.fill(name, (problem) => problem);
  const lastLinks = new Map(
    drafts.map(({ fields }, index) => [filled(fields.name), chains[index]?.at(-1)?.fields.name]),
  );
  return chains.flatMap((chain) =>
    chain.map((link, index) => {
      if (index > 0 || !Array.isArray(link.fields.needs)) return link;
      const needs = link.fields.needs.map((need: unknown) => lastLinks.get(filled(need)) ?? need);
      return { ...link, fields: { ...link.fields, needs } };
    }),
  );
}
