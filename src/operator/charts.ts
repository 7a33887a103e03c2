import { mapConcurrently } from '../collections.js';
import { isAllowed } from '../engine/checks/requests.js';
import { fetchChart } from '../helm/archive.js';
import { remoteSourceOf } from '../input/charts.js';
import { Parameters } from '../input/parameters.js';
import { isPlan } from '../plan/compile.js';
import { chartSchema } from '../plan/schema.js';
import { refusal } from '../plan/sourced.js';
import { ProgramFailed } from '../programs.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { under } from '../protocol/problems.js';

/** Puts the charts that a Plan names into it. They come only from allowed repositories, and never from a path. */
export async function withCharts(resource: KubeObject, allowedUrls: string[]): Promise<KubeObject> {
  const { spec } = resource;
  if (!isPlan(resource) || !isMapping(spec) || !Array.isArray(spec.steps)) return resource;
  const steps = await mapConcurrently(spec.steps.entries(), async ([index, step]: [number, unknown]) => {
    if (!isMapping(step) || !isMapping(step.chart) || step.chart.files) return step;
    const [parameters, at] = [new Parameters(spec.parameters), under('spec', 'steps', index, 'chart')];
    if (!parameters.holds(step.when, under('spec', 'steps', index, 'when'))) return step;
    const chart = chartSchema.safeParse(parameters.fill({ ...step.chart, values: undefined }, at)).data;
    if (!chart) return step;

    const source = chart.valuesFiles ? undefined : remoteSourceOf(chart);
    if (!source) throw refusal(at, 'the operator reads no files; give the chart a "repository", and its "values" here');
    const url = (source.repository ?? source.chart).replace(/^oci:/, 'https:');
    if (!isAllowed(url, allowedUrls) || (source.repository && !/^\w[\w.-]*$/.test(source.chart)))
      throw refusal(
        at,
        `the operator may not fetch charts from ${url.replace(/\/\/[^/]*@|[?#].*/gs, '')}; start it with --allow-url`,
      );
    const files = await fetchChart(source).catch((error: unknown) => {
      throw error instanceof ProgramFailed ? refusal(at, error.message) : error;
    });
    return { ...step, chart: { ...step.chart, files } };
  });
  return { ...resource, spec: { ...spec, steps } };
}
