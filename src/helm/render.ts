import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { mapConcurrently } from '../collections.js';
import type { Past, RenderWarning } from '../engine/contract.js';
import { ignoring } from '../kube/errors.js';
import { withItem } from '../plan/fan-out.js';
import { shortDigest } from '../plan/names.js';
import { objectsOf } from '../plan/phases.js';
import type { Chart, Rendering, Step } from '../plan/schema.js';
import { ProgramFailed } from '../programs.js';
import { inNamespace, keyOf, type KubeObject } from '../protocol/objects.js';
import { asDeployedAmong, isRenderingOf } from '../release/upgrade.js';
import type { ClusterView } from './cluster-view.js';
import { differsOnlyByChance, overwritesAmong, withoutOverwrites } from './generated-values.js';
import { helmRecordsOf } from './helm-releases.js';
import { chartIn, isRunning, liveOf } from './history.js';
import { decodeOutput, documentsIn, objectsAmong, type ChartOutput } from './output.js';
import type { HelmAction } from './phases.js';
import { template, type ChartInput, type ReleaseState } from './template.js';

export interface ChartRequest extends ChartInput {
  step: string;
  /** The release's namespace. */
  home: string;
  /** The items of the step's `forEach`. The chart is rendered for each. */
  each?: Chart['each'];
  /** What the run first made of the chart. The values that it made up are kept, since others may have copied them. */
  first?: ChartOutput;
}

export interface ChartRendering {
  action: HelmAction;
  output: ChartOutput;
  state: Pick<Rendering, 'digest' | 'revision' | 'revisionOffset' | 'isUpgrade'>;
}

/** A chart that prints the time shows that only if its renderings are this far apart. */
const CLOCK_TICK_MS = 1000;

/** Renders a chart as what it is to this cluster: an install, the rest of one, an upgrade, or a repeat. */
export class ChartRenderer {
  warnings: RenderWarning[] = [];

  constructor(
    private readonly chart: ChartRequest,
    private readonly past: Past,
    /** Without a cluster, every chart is an install. */
    private readonly view?: ClusterView,
  ) {}

  async render(): Promise<ChartRendering> {
    const { chart, past } = this;
    const good = chartIn(past.good, chart, chart.step);
    const earlier = chartIn(past.last, chart, chart.step) ?? good;
    const helmRevision = good || earlier?.rendering ? undefined : await this.helmRevision();
    if (helmRevision) return this.anew('upgrade', helmRevision + 1);
    if (!earlier) return this.installUnlessRunning();

    const action = good || earlier.rendering?.isUpgrade ? 'upgrade' : 'resume';
    const { revisionOffset = 0 } = earlier.rendering ?? {};
    const repeat = await this.repeatOf(earlier, action);
    if (repeat) return { action, output: repeat.output, state: { ...repeat.state, revisionOffset } };
    return this.anew(action, action === 'resume' ? 1 : past.nextRevision + revisionOffset, good !== undefined);
  }

  private async helmRevision(): Promise<number | undefined> {
    const last =
      this.view && (await helmRecordsOf(this.view.kube, this.chart, this.chart.home).catch(ignoring(403)))?.at(-1);
    return last?.status === 'uninstalled' ? undefined : last?.version;
  }

  /** What runs without a record of ours or Helm's came from Argo CD, kubectl or another release. */
  private async installUnlessRunning(): Promise<ChartRendering> {
    const install = await this.anew('install', 1);
    const objects = objectsAmong(install.output.documents).map((each) => inNamespace(each, this.chart.namespace));
    return this.view && (await isRunning(this.view.kube, objects)) ? this.anew('upgrade', 2) : install;
  }

  /** Until a deploy of the chart has succeeded, none changes a password that is in the cluster. */
  private async anew(action: HelmAction, revision: number, hasSucceeded = false): Promise<ChartRendering> {
    const state = { revision, isUpgrade: action === 'upgrade' };
    const { files, values, first } = this.chart;
    const decided = (secret: KubeObject): Promise<KubeObject | undefined> =>
      Promise.resolve(first && objectsAmong(first.documents).find((each) => keyOf(each) === keyOf(secret)));
    let output = await this.template(state);
    output = await this.sparing(output, state, decided, false);
    if (!hasSucceeded) output = await this.sparing(output, state, this.live, action === 'install');
    const digest = shortDigest(JSON.stringify([files, values]), 32);
    return { action, output, state: { ...state, digest, revisionOffset: revision - this.past.nextRevision } };
  }

  private readonly live = async (secret: KubeObject): Promise<KubeObject | undefined> =>
    this.view && liveOf(this.view.kube, inNamespace(secret, this.chart.namespace));

  private async sparing(
    first: ChartOutput,
    state: ReleaseState,
    find: typeof this.live,
    sparesKept: boolean,
  ): Promise<ChartOutput> {
    const overwrites = await overwritesAmong(objectsAmong(first.documents), find);
    if (overwrites.length === 0) return first;
    const { output, warnings } = withoutOverwrites(first, await this.template(state), overwrites, sparesKept);
    this.warnings.push(...warnings.map((message) => ({ message })));
    return output;
  }

  /** The earlier output, if the chart would make it again but for what it makes up. */
  private async repeatOf(
    earlier: Step,
    action: HelmAction,
  ): Promise<{ output: ChartOutput; state: ReleaseState & { digest: string } } | undefined> {
    const { files, values } = this.chart;
    const { rendering } = earlier;
    if (rendering && !isRenderingOf(rendering, files, values)) return undefined;
    const {
      revision = 1,
      isUpgrade = action === 'upgrade',
      digest = shortDigest(JSON.stringify([files, values]), 32),
    } = rendering ?? {};
    const state = { revision, isUpgrade, digest };
    const isInstalled = action === 'upgrade' && !isUpgrade;
    const again = async (): Promise<ChartOutput> =>
      isInstalled ? this.sparing(await this.template(state), state, this.live, true) : this.template(state);
    // A chart may refuse to be installed over itself. Any other fault shows again in the rendering that follows.
    const first = await again().catch((error: unknown) => {
      if (!(error instanceof ProgramFailed)) throw error;
    });
    if (!first) return undefined;
    const output = rendering?.output ? decodeOutput(rendering.output) : asDeployedBy(earlier, first);
    if (isDeepStrictEqual(output.documents, first.documents)) return { output, state };
    // A password that someone has changed since must not be put back. The chart says what an upgrade makes of it.
    if (!isUpgrade && (await overwritesAmong(objectsAmong(output.documents), this.live)).length > 0) return undefined;
    await sleep(CLOCK_TICK_MS);
    const second = await again();
    return differsOnlyByChance(output.documents, first.documents, second.documents) ? { output, state } : undefined;
  }

  private async template(state: ReleaseState): Promise<ChartOutput> {
    const { each, ...chart } = this.chart;
    const inputs = each?.map((item) => ({ ...chart, values: withItem(chart.values, item) })) ?? [chart];
    const results = await mapConcurrently(inputs, (input) => template(input, state, this.view));
    this.warnings = [];
    const documents = results.flatMap(({ files }) => documentsIn(files));
    return {
      documents,
      notes: results
        .map(({ notes }) => notes)
        .filter(Boolean)
        .join('\n'),
    };
  }
}

function asDeployedBy(step: Step, { documents, notes }: ChartOutput): ChartOutput {
  const deployed = objectsOf(step);
  return {
    notes,
    documents: documents.flatMap(({ path, value }) =>
      [asDeployedAmong(deployed, value) ?? []].flat().map((each) => ({ path, value: each })),
    ),
  };
}
