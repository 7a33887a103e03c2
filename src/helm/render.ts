import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { ignoring } from '../kube/errors.js';
import type { Past } from '../plan/charts.js';
import { shortDigest } from '../plan/names.js';
import type { RenderedChart } from '../plan/schema.js';
import { ProgramFailed } from '../programs.js';
import type { Problem } from '../protocol/problems.js';
import type { ClusterView } from './cluster-view.js';
import { differsOnlyByChance, overwritesAmong, withoutOverwrites } from './generated-values.js';
import { helmRecordsOf } from './helm-releases.js';
import { chartIn, inNamespace, isRunning, type Earlier } from './history.js';
import { decodeOutput, documentsIn, objectsIn, outputAsIn, type Output } from './output.js';
import type { Action } from './phases.js';
import { template, type ChartInput, type ReleaseState } from './template.js';

export interface ChartRequest extends ChartInput {
  step: string;
  /** How messages name a template. */
  nameOf: (path: string) => string;
}

export interface Rendering {
  action: Action;
  output: Output;
  state: Pick<RenderedChart, 'digest' | 'revision' | 'revisionOffset' | 'isUpgrade'>;
  warnings: Problem[];
}

const FIRST_INSTALL = { revision: 1, isUpgrade: false };
/** A chart that prints the time shows that only if its renderings are this far apart. */
const CLOCK_TICK_MS = 1000;

/** Renders a chart as an install, without a cluster. */
export async function renderOffline(chart: ChartRequest): Promise<Pick<Rendering, 'action' | 'output' | 'warnings'>> {
  const warnings: Problem[] = [];
  const { files, notes } = await template(chart, FIRST_INSTALL);
  return { action: 'install', output: { documents: documentsIn(files, chart.nameOf, warnings), notes }, warnings };
}

/** Renders a chart as what it is to this cluster: an install, the rest of one, an upgrade, or a repeat. */
export class ChartRenderer {
  private readonly digest: string;
  private warnings: Problem[] = [];

  constructor(
    private readonly chart: ChartRequest,
    private readonly view: ClusterView,
    private readonly past: Past,
  ) {
    this.digest = shortDigest(JSON.stringify([chart.files, chart.values]), 32);
  }

  async render(): Promise<Rendering> {
    const { chart, past } = this;
    const good = chartIn(past.good, chart, chart.step);
    const earlier = chartIn(past.last, chart, chart.step) ?? good;
    const helmRevision = good || earlier?.rendered ? undefined : await this.helmRevision();
    if (helmRevision) return this.firstDeploy('upgrade', helmRevision + 1);
    if (!earlier) return this.installUnlessRunning();

    const action = good || earlier.rendered?.isUpgrade ? 'upgrade' : 'resume';
    const { revisionOffset = 0 } = earlier.rendered ?? {};
    const repeat = await this.repeatOf(earlier, action);
    if (repeat) return this.rendering(action, repeat.output, repeat.state, revisionOffset);
    if (action === 'resume') return this.firstDeploy(action, 1);
    if (!good) return this.firstDeploy(action, past.nextRevision + revisionOffset);
    const state = { revision: past.nextRevision + revisionOffset, isUpgrade: true };
    return this.rendering(action, await this.template(state), state);
  }

  private async helmRevision(): Promise<number | undefined> {
    const last = (await helmRecordsOf(this.view.kube, this.chart).catch(ignoring(403)))?.at(-1);
    return last?.status === 'uninstalled' ? undefined : last?.version;
  }

  /** What runs without a record of ours or Helm's came from Argo CD, kubectl or another release. */
  private async installUnlessRunning(): Promise<Rendering> {
    const install = await this.firstDeploy('install', 1);
    const objects = objectsIn(install.output.documents).map((each) => inNamespace(each, this.chart.namespace));
    return (await isRunning(this.view.kube, objects)) ? this.firstDeploy('upgrade', 2) : install;
  }

  /** Until a deploy of the chart has succeeded, none changes a password that is in the cluster. */
  private async firstDeploy(action: Action, revision: number): Promise<Rendering> {
    const state = { revision, isUpgrade: action === 'upgrade' };
    return this.rendering(action, await this.sparingSecrets(state, action === 'install'), state);
  }

  private async sparingSecrets(state: ReleaseState, sparesKept: boolean): Promise<Output> {
    const first = await this.template(state);
    const overwrites = await overwritesAmong(this.view.kube, objectsIn(first.documents), this.chart.namespace);
    if (overwrites.length === 0) return first;
    const { output, warnings } = withoutOverwrites(first, await this.template(state), overwrites, sparesKept);
    this.warnings.push(...warnings.map((message) => ({ message })));
    return output;
  }

  /** The earlier output, if the chart would make it again but for what it makes up. */
  private async repeatOf(
    { rendered, steps }: Earlier,
    action: Action,
  ): Promise<{ output: Output; state: ReleaseState } | undefined> {
    if (rendered && rendered.digest !== this.digest) return undefined;
    const state = rendered ?? { revision: 1, isUpgrade: action === 'upgrade' };
    const isInstalled = action === 'upgrade' && !state.isUpgrade;
    const again = (): Promise<Output> => (isInstalled ? this.sparingSecrets(state, true) : this.template(state));
    // A chart may refuse to be installed over itself. Any other fault shows again in the rendering that follows.
    const first = await again().catch(unlessHelmFailed);
    if (!first) return undefined;
    const output = rendered ? decodeOutput(rendered.output) : outputAsIn(steps, first);
    if (isDeepStrictEqual(output.documents, first.documents)) return { output, state };

    // A password that someone has changed since must not be put back. The chart says what an upgrade makes of it.
    const { kube } = this.view;
    if (!state.isUpgrade && (await overwritesAmong(kube, objectsIn(output.documents), this.chart.namespace)).length > 0)
      return undefined;
    await sleep(CLOCK_TICK_MS);
    const second = await again();
    return differsOnlyByChance(output.documents, first.documents, second.documents) ? { output, state } : undefined;
  }

  private async template(state: ReleaseState): Promise<Output> {
    const { files, notes } = await template(this.chart, state, this.view);
    this.warnings = [];
    return { documents: documentsIn(files, this.chart.nameOf, this.warnings), notes };
  }

  private rendering(
    action: Action,
    output: Output,
    { revision, isUpgrade }: ReleaseState,
    revisionOffset = revision - this.past.nextRevision,
  ): Rendering {
    return {
      action,
      output,
      state: { digest: this.digest, revision, revisionOffset, isUpgrade },
      warnings: this.warnings,
    };
  }
}

function unlessHelmFailed(error: unknown): undefined {
  if (!(error instanceof ProgramFailed)) throw error;
}
