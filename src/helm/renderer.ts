import { mapConcurrently } from '../collections.js';
import type { RenderContext, Rendered, Renderer } from '../engine/contract.js';
import { ignoring } from '../kube/errors.js';
import { Kube } from '../kube/kube.js';
import { NOTHING_FOUND, type Chart, type Lookup, type Step } from '../plan/schema.js';
import { ProgramFailed } from '../programs.js';
import { inNamespace, keyOf, type KubeObject } from '../protocol/objects.js';
import { InvalidInput, messageOf, refuse } from '../protocol/problems.js';
import { foreignMarksOn, withFixedNames } from './annotations.js';
import { ClusterView } from './cluster-view.js';
import { isKept, keptValuesMessage, overwritesAmong, withLiveValues } from './generated-values.js';
import { actionForManifests, chartIn, liveOf } from './history.js';
import { decodeOutput, documentsIn, encodeOutput, fileOf, objectsAmong, withoutCopies } from './output.js';
import { phasesFor } from './phases.js';
import { checkHelm } from './program.js';
import { ChartRenderer, type ChartRequest } from './render.js';
import { definitionsOf } from './template.js';

export interface HelmOptions {
  /** `helm` on PATH by default. With `false`, charts are refused. */
  helm?: boolean | string | (() => Promise<string>);
  /** What Helm may know of its environment. A version manager's shim needs the user's own. */
  env?: NodeJS.ProcessEnv;
}

/** Makes the phases of steps, from their charts and from the annotations of their manifests. */
export class HelmRenderer implements Renderer {
  constructor(private readonly options: HelmOptions = {}) {}

  render(step: Step, context: RenderContext): Promise<Rendered> {
    return step.chart ? this.renderChart(step, step.chart, context) : renderManifests(step, context);
  }

  async postpone(step: Step, { namespace, cluster }: RenderContext): Promise<Step> {
    await this.program();
    const past = await cluster?.past();
    const release = { releaseName: step.chart?.releaseName ?? step.name, namespace: step.namespace ?? namespace };
    const earlier = chartIn(past?.last, release, step.name) ?? chartIn(past?.good, release, step.name);
    const { objects = [], phases = [{ name: '', order: 0, objects: [] }], rendering } = earlier ?? {};
    const withOwn = phases.map((phase) => (phase.name ? phase : { ...phase, objects: [...objects, ...phase.objects] }));
    return { ...step, phases: withOwn, rendering, isPostponed: true };
  }

  async isCurrent(lookups: Lookup[], kube: Kube): Promise<boolean> {
    const view = new ClusterView(kube);
    await mapConcurrently(lookups, ({ path }) => view.get(path).catch(ignoring(403, 404)));
    return lookups.every(({ path, answer }) => view.lookups.get(path)?.answer === answer);
  }

  private async renderChart(
    step: Step,
    chart: Chart,
    { namespace: home, cluster, fill, first }: RenderContext,
  ): Promise<Rendered> {
    const { files = {}, valuesOfFiles = [], values, releaseName = step.name } = chart;
    const namespace = step.namespace ?? home;
    const request: ChartRequest = {
      step: step.name,
      home,
      files,
      values: fill(values ? [...valuesOfFiles, values] : valuesOfFiles),
      hasInlineValues: values !== undefined,
      each: fill(chart.each),
      releaseName,
      namespace,
      first: first?.output ? decodeOutput(first.output) : undefined,
      mayLosePasswords: cluster?.alsoDelete?.includes('passwords'),
      program: await this.program(),
      env: this.options.env,
      signal: cluster?.signal,
    };
    const around = cluster && new ClusterView(cluster.kube, cluster.definitions, cluster.discovery);
    const lookups = (): Lookup[] => [
      ...(around?.lookups.values() ?? []),
      ...(readsApis(request) ? [{ path: '/apis', answer: NOTHING_FOUND }] : []),
    ];
    try {
      const crds = documentsIn(await definitionsOf(request, around));
      const renderer = new ChartRenderer(
        request,
        (await cluster?.past()) ?? { nextRevision: 1 },
        around?.with(objectsAmong(crds)),
      );
      const { action, output, state, warnings } = await renderer.render();
      const definitions = objectsAmong(withoutCopies(crds, output.documents));
      const objects = withFixedNames(objectsAmong(output.documents)) as KubeObject[];
      const { phases, warnings: ofHooks } = phasesFor(step, {
        dialect: 'chart',
        action,
        namespace,
        objects,
        definitions,
      });
      const rendering = {
        releaseName,
        namespace,
        ...state,
        output: encodeOutput(output),
        lookups: lookups(),
        shared: definitions.map(keyOf),
      };
      const isSame = (a: KubeObject, b: KubeObject): boolean =>
        a.kind === b.kind && a.metadata.name === b.metadata.name;
      return {
        // Its files are stored only if it may have to be rendered again.
        step: {
          ...step,
          chart: lookups().length > 0 ? chart : { ...chart, files: undefined },
          fromManifests: undefined,
          phases,
          rendering,
          isPostponed: undefined,
        },
        warnings: [...warnings.map((message) => ({ message })), ...ofHooks],
        templateOf: (object) =>
          [...output.documents, ...crds].filter(({ value }) => isSame(value, object)).map(fileOf)[0],
      };
    } catch (error) {
      if (!(error instanceof ProgramFailed || error instanceof InvalidInput)) throw error;
      const problems = error instanceof InvalidInput ? error.problems : [{ message: error.message }];
      return { step, warnings: [], failure: { problems, lookups: lookups() } };
    }
  }

  private async program(): Promise<string> {
    const { helm = true } = this.options;
    if (helm === false) refuse('this Plan has a chart, and the worker was started with --no-helm');
    const program = typeof helm === 'function' ? await helm() : helm === true ? 'helm' : helm;
    await checkHelm(program).catch((error: unknown) => refuse(`a chart cannot be rendered here: ${messageOf(error)}`));
    return program;
  }
}

/** Gives manifests that were rendered elsewhere the meaning of their hooks and sync waves. */
async function renderManifests(
  { fromManifests, ...step }: Step,
  { namespace: home, cluster }: RenderContext,
): Promise<Rendered> {
  const namespace = step.namespace ?? home;
  const kube = step.objects.some((object) => foreignMarksOn(object).hook) ? cluster?.kube : undefined;
  const placed = step.objects.map((object) => inNamespace(object, namespace));
  const action = kube && cluster ? await actionForManifests(kube, await cluster.past(), step.name, placed) : 'install';
  // Each `helm template` makes up new passwords, and there is no telling which values those are.
  const overwrites =
    kube && action !== 'upgrade'
      ? await overwritesAmong(step.objects, (secret) => liveOf(kube, inNamespace(secret, namespace)))
      : [];
  const spared = new Map(overwrites.filter(({ live }) => isKept(live)).map((each) => [each.secret, each]));
  const objects = step.objects.map((object) => [spared.get(object) ?? []].flat().map(withLiveValues)[0] ?? object);
  const { phases, warnings } = phasesFor(step, { dialect: 'manifests', action, namespace, objects });
  return {
    step: phases.length > 1 ? { ...step, objects: [], phases } : { ...step, objects: phases[0]?.objects ?? [] },
    warnings: [...[...spared.values()].map((each) => ({ message: keptValuesMessage(each) })), ...warnings],
  };
}

/** Whether a chart depends on which custom kinds are served. Helm asks in any case, so only its text and values can tell. */
function readsApis({ files, values }: ChartRequest): boolean {
  const templates = Object.entries(files).filter(([path]) => /templates\/|values\.yaml$/.test(path));
  const texts = [JSON.stringify(values), ...templates.map(([, content]) => Buffer.from(content, 'base64').toString())];
  return texts.some((text) => /\.APIVersions|lookup +"[^"]*\.[^"]*\//.test(text));
}
