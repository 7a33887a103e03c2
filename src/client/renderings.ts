import type { RenderedChart } from '../plan/schema.js';
import { isMapping } from '../protocol/objects.js';

/** A step as the client has resolved it. It is not validated yet, and a module's steps are still inside its `plan`. */
interface ResolvedStep {
  name?: string;
  objects?: unknown[];
  plan?: unknown;
  rendered?: RenderedChart;
}

export function hasCharts(resource: unknown): boolean {
  return stepsOf(resource).some(({ rendered, plan }) => rendered !== undefined || hasCharts(plan));
}

/** What the user asked for. A chart may render random values, so the digest of its files and values stands for them. */
export function withoutRenderings(resource: unknown): unknown {
  if (!hasCharts(resource)) return resource;
  const steps = stepsOf(resource);
  const charts = steps.flatMap(({ rendered }) => rendered ?? []);
  const asked = steps.map(({ objects = [], rendered, plan, ...step }) => {
    const chart = charts.find(({ links }) => links.includes(step.name ?? ''));
    const fromChart = !chart ? 0 : chart.step === step.name ? chart.ownObjects : objects.length;
    const written = objects.slice(0, objects.length - fromChart);
    return { ...step, objects: written, chart: rendered?.digest, plan: withoutRenderings(plan) };
  });
  const { spec, ...rest } = resource as { spec: object };
  return { ...rest, spec: { ...spec, steps: asked } };
}

function stepsOf(resource: unknown): ResolvedStep[] {
  const steps = isMapping(resource) && isMapping(resource.spec) && resource.spec.steps;
  return Array.isArray(steps) ? steps.filter(isMapping) : [];
}
