import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { mapConcurrently } from '../collections.js';
import type { Past, RenderWarning } from '../engine/contract.js';
import { ignoring } from '../kube/errors.js';
import { withItem } from '../plan/fan-out.js';
import { shortDigest } from '../plan/names.js';
import { objectsOf } from '../plan/phases.js';
import { NOTHING_FOUND, type Chart, type Lookup, type Rendering, type Step } from '../plan/schema.js';
import { ProgramFailed } from '../programs.js';
import { inNamespace, keyOf, type KubeObject } from '../protocol/objects.js';
import { asDeployedAmong, isRenderingOf } from '../release/upgrade.js';
import type { ClusterView } from './cluster-view.js';
import { differsOnlyByChance, overwritesAmong, withoutOverwrites } from './generated-values.js';
import { helmRecordsOf } from './helm-releases.js';
import { chartIn, isRunning, liveOf } from './history.js';
import { decodeOutput, documentsIn, objectsAmong, type ChartDocument, type ChartOutput } from './output.js';
import { OwnSecrets } from './own-secrets.js';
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
  /** The chart's step in the last revision that succeeded, and in the last that had it. */
  private readonly good?: Step;
  private readonly earlier?: Step;
  private readonly stored?: ChartOutput;
  private readonly own: OwnSecrets;
  private view?: ClusterView;

  constructor(
    private readonly chart: ChartRequest,
    private readonly past: Past,
    /** Without a cluster, every chart is an install. */
    private readonly cluster?: ClusterView,
  ) {
    this.good = chartIn(past.good, chart, chart.step);
    this.earlier = chartIn(past.last, chart, chart.step) ?? this.good;
    const { output } = this.earlier?.rendering ?? {};
    this.stored = output ? decodeOutput(output) : undefined;
    this.own = new OwnSecrets(this.stored, chart.namespace);
    this.view = cluster && this.good ? this.own.restoredIn(cluster) : cluster;
  }

  async render(): Promise<ChartRendering> {
    const { past, good, earlier } = this;
    const helmRevision = good || earlier?.rendering ? undefined : await this.helmRevision();
    if (helmRevision) return this.anew('upgrade', helmRevision + 1);
    if (!earlier) return this.installUnlessRunning();

    const action = good || earlier.rendering?.isUpgrade ? 'upgrade' : 'resume';
    const { revisionOffset = 0 } = earlier.rendering ?? {};
    const repeat = await this.repeatOf(earlier, action);
    if (repeat) return { action, output: repeat.output, state: { ...repeat.state, revisionOffset } };
    const mayChangeSecrets = good !== undefined && !(await this.hasSameSecretsToGoBy());
    return this.anew(action, action === 'resume' ? 1 : past.nextRevision + revisionOffset, mayChangeSecrets);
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

  /** Whether nothing has changed that a made-up value could follow from, as a salted hash does from a password. */
  private async hasSameSecretsToGoBy(): Promise<boolean> {
    const { rendering } = this.earlier ?? {};
    if (!rendering || !this.stored || !isRenderingOf(rendering, this.chart.files, this.chart.values)) return false;
    return !this.changedLookups().some(({ kind }) => kind === 'Secret') && !(await this.hasBeenEdited(this.stored));
  }

  private async hasBeenEdited({ documents }: ChartOutput): Promise<boolean> {
    return (await overwritesAmong(objectsAmong(documents), this.live)).length > 0;
  }

  private lookups(): Lookup[] {
    return [...(this.view?.lookups.values() ?? [])];
  }

  /** Those whose answer is not what the earlier rendering got, other than for the Secrets that it made. */
  private changedLookups(): Lookup[] {
    const before = new Map(this.earlier?.rendering?.lookups?.map(({ path, answer }) => [path, answer]));
    return this.lookups().filter((each) => each.answer !== before.get(each.path) && !this.own.find(each));
  }

  /** Only an upgrade with new input changes a password that is in the cluster. */
  private async anew(action: HelmAction, revision: number, mayChangeSecrets = false): Promise<ChartRendering> {
    const state = { revision, isUpgrade: action === 'upgrade' };
    const { files, values, first } = this.chart;
    const decided = (secret: KubeObject): Promise<KubeObject | undefined> =>
      Promise.resolve(first && objectsAmong(first.documents).find((each) => keyOf(each) === keyOf(secret)));
    let output = await this.template(state);
    if (this.lacksDeletedSecret(output)) {
      this.view = this.cluster;
      output = await this.template(state);
    }
    output = await this.sparing(output, state, decided, false);
    if (!mayChangeSecrets) output = await this.sparing(output, state, this.live, action === 'install');
    const digest = shortDigest(JSON.stringify([files, values]), 32);
    return { action, output, state: { ...state, digest, revisionOffset: revision - this.past.nextRevision } };
  }

  /** A chart that makes a Secret only while there is none has to see that it is gone. */
  private lacksDeletedSecret(output: ChartOutput): boolean {
    const made = new OwnSecrets(output, this.chart.namespace);
    return this.lookups().some((each) => each.answer === NOTHING_FOUND && this.own.find(each) && !made.find(each));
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
    const first = await again().catch(unlessRefused);
    if (!first) return undefined;
    const output = this.stored ?? asDeployedBy(earlier, first);
    if (isDeepStrictEqual(output.documents, first.documents)) return { output, state };
    // A password that someone has changed since must not be put back. The chart says what an upgrade makes of it.
    const isEdited = await this.hasBeenEdited(output);
    if (!isUpgrade && isEdited) return undefined;
    const [blind] = await Promise.all([isEdited ? undefined : this.withoutOwnSecrets(state), sleep(CLOCK_TICK_MS)]);
    const isSame =
      differsOnlyByChance(output.documents, first.documents, (await again()).documents) ||
      (blind && differsOnlyByChance(output.documents, blind, await this.withoutOwnSecrets(state)));
    return isSame ? { output, state } : undefined;
  }

  /** What follows from a made-up password, such as its checksum, is made up too. That shows only while it is not found. */
  private async withoutOwnSecrets(state: ReleaseState): Promise<ChartDocument[] | undefined> {
    const readsOwn = this.lookups().some((each) => this.own.find(each));
    if (!this.view || !readsOwn || this.changedLookups().length > 0) return undefined;
    return (await this.template(state, this.own.hiddenIn(this.view)).catch(unlessRefused))?.documents;
  }

  private async template(state: ReleaseState, view = this.view): Promise<ChartOutput> {
    const { each, ...chart } = this.chart;
    const inputs = each?.map((item) => ({ ...chart, values: withItem(chart.values, item) })) ?? [chart];
    const results = await mapConcurrently(inputs, (input) => template(input, state, view));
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

/** A chart may refuse to be installed over itself. Any other fault shows again in the rendering that follows. */
function unlessRefused(error: unknown): undefined {
  if (!(error instanceof ProgramFailed)) throw error;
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
