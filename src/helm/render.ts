import type { Past } from '../engine/contract.js';
import { ignoring } from '../kube/errors.js';
import { shortDigest } from '../plan/names.js';
import { NOTHING_FOUND, type Chart, type Rendering } from '../plan/schema.js';
import { inNamespace, keyOf } from '../protocol/objects.js';
import { refuse } from '../protocol/problems.js';
import { listSome } from '../protocol/text.js';
import { isRenderingOf } from '../release/upgrade.js';
import type { ClusterView } from './cluster-view.js';
import { EarlierRendering, isAskedFor } from './earlier.js';
import { overwritesAmong, type FindSecret } from './generated-values.js';
import { helmRecordsOf } from './helm-releases.js';
import { chartIn, isRunning } from './history.js';
import { objectsAmong, type ChartOutput } from './output.js';
import { Passwords } from './passwords.js';
import type { HelmAction } from './phases.js';
import { repeatOf } from './repeat.js';
import type { ChartInput, ReleaseState } from './template.js';
import { Templates, type Spared } from './templates.js';

export interface ChartRequest extends ChartInput {
  step: string;
  /** The release's namespace. */
  home: string;
  /** The items of the step's `forEach`. The chart is rendered for each. */
  each?: Chart['each'];
  /** What the run first made of the chart. The values that it made up are kept, since others may have copied them. */
  first?: ChartOutput;
  mayLosePasswords?: boolean;
}

export interface ChartRendering extends Spared {
  action: HelmAction;
  state: Pick<Rendering, 'digest' | 'revision' | 'revisionOffset' | 'isUpgrade'>;
}

/** Renders a chart as what it is to this cluster: an install, the rest of one, an upgrade, or a repeat. */
export class ChartRenderer {
  /** Whether the last revision that succeeded has the chart. */
  private readonly isInstalled: boolean;
  private readonly earlier?: EarlierRendering;
  private readonly digest: string;

  constructor(
    private readonly chart: ChartRequest,
    private readonly past: Past,
    /** Without a cluster, every chart is an install. */
    private readonly cluster?: ClusterView,
  ) {
    const good = chartIn(past.good, chart, chart.step);
    const last = chartIn(past.last, chart, chart.step) ?? good;
    this.isInstalled = good !== undefined;
    this.earlier = last && new EarlierRendering(last, chart.namespace);
    this.digest = shortDigest(JSON.stringify([chart.files, chart.values]), 32);
  }

  async render(): Promise<ChartRendering> {
    const { past, isInstalled, earlier } = this;
    const { rendering } = earlier?.step ?? {};
    const helmRevision = isInstalled || rendering ? undefined : await this.helmRevision();
    if (helmRevision) return this.anew('upgrade', helmRevision + 1);
    if (!earlier) return this.installUnlessRunning();

    const action = isInstalled || rendering?.isUpgrade ? 'upgrade' : 'resume';
    const {
      revision = 1,
      isUpgrade = action === 'upgrade',
      digest = this.digest,
      revisionOffset = 0,
    } = rendering ?? {};
    const next = action === 'resume' ? 1 : past.nextRevision + revisionOffset;
    if (rendering && !isRenderingOf(rendering, this.chart.files, this.chart.values))
      return this.anew(action, next, { hasNewInput: true });

    const templates = this.templatesFor({ revision, isUpgrade });
    const repeat = await repeatOf(earlier, templates, action === 'upgrade' && !isUpgrade);
    if (repeat) return { action, ...repeat, state: { revision, isUpgrade, digest, revisionOffset } };
    const hasNewInput =
      !earlier.output || earlier.hadOtherData(templates.lookups) || (await earlier.edits(templates.live)).length > 0;
    return this.anew(action, next, { hasNewInput });
  }

  private async helmRevision(): Promise<number | undefined> {
    const { cluster, chart } = this;
    const last = cluster && (await helmRecordsOf(cluster.kube, chart, chart.home).catch(ignoring(403)))?.at(-1);
    return last?.status === 'uninstalled' ? undefined : last?.version;
  }

  /** What runs without a record of ours or Helm's came from Argo CD, kubectl or another release. */
  private async installUnlessRunning(): Promise<ChartRendering> {
    const install = await this.anew('install', 1);
    const objects = objectsAmong(install.output.documents).map((each) => inNamespace(each, this.chart.namespace));
    return this.cluster && (await isRunning(this.cluster.kube, objects)) ? this.anew('upgrade', 2) : install;
  }

  private async anew(action: HelmAction, revision: number, { hasNewInput = false } = {}): Promise<ChartRendering> {
    const state = { revision, isUpgrade: action === 'upgrade' };
    const { templates, output } = await this.renderedAs(state);
    const spared = await this.keepingPasswords(templates, output, { hasNewInput, isInstall: action === 'install' });
    const revisionOffset = revision - this.past.nextRevision;
    return { action, ...spared, state: { ...state, digest: this.digest, revisionOffset } };
  }

  /** Without new input, all that the chart makes up is kept. With it, a salted hash of that input has to follow. */
  private async keepingPasswords(
    templates: Templates,
    output: ChartOutput,
    { hasNewInput, isInstall }: { hasNewInput: boolean; isInstall: boolean },
  ): Promise<Spared> {
    const existing: FindSecret = async (secret) =>
      (await templates.live(secret)) ?? (this.isInstalled ? this.earlier?.restored(secret) : undefined);
    const overwrites = await overwritesAmong(objectsAmong(output.documents), existing);
    if (overwrites.length === 0) return templates.sparing(output, this.firstMade);

    const edits = (await this.earlier?.edits(templates.live)) ?? [];
    const passwords = await (await Passwords.in(templates, output, existing)).pinned(edits);
    const spared = await passwords.templates.sparing(
      passwords.output,
      hasNewInput ? passwords.kept : existing,
      isInstall,
    );
    const losses = [...(hasNewInput ? passwords.losses(edits) : []), ...passwords.mismatchesIn(spared.output)];
    if (losses.length === 0)
      return { ...(await passwords.templates.sparing(spared.output, this.firstMade)), warnings: spared.warnings };
    if (this.chart.mayLosePasswords) return templates.sparing(output, this.firstMade);
    refuse(
      `${listSome(losses)}. Give the passwords in the chart's values, or pass --delete passwords to have all of this chart's made anew`,
    );
  }

  /** A chart that makes a Secret only while there is none has to see that it is gone. */
  private async renderedAs(state: ReleaseState): Promise<{ templates: Templates; output: ChartOutput }> {
    const templates = this.templatesFor(state);
    const output = await templates.render();
    const made = objectsAmong(output.documents).map((each) => inNamespace(each, this.chart.namespace));
    const gone = templates.lookups.filter((each) => each.answer === NOTHING_FOUND && this.earlier?.ownSecret(each));
    if (gone.every((lookup) => made.some((each) => isAskedFor(lookup, each)))) return { templates, output };
    const undisguised = templates.seeing(this.cluster);
    return { templates: undisguised, output: await undisguised.render() };
  }

  private templatesFor(state: ReleaseState): Templates {
    const { cluster, earlier, isInstalled } = this;
    return Templates.of(this.chart, state, cluster && isInstalled ? earlier?.restoredIn(cluster) : cluster);
  }

  private readonly firstMade: FindSecret = (secret) =>
    Promise.resolve(objectsAmong(this.chart.first?.documents ?? []).find((each) => keyOf(each) === keyOf(secret)));
}
