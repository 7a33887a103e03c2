import { mapConcurrently } from '../collections.js';
import { withItem } from '../plan/fan-out.js';
import type { Chart, Lookup } from '../plan/schema.js';
import { ProgramFailed } from '../programs.js';
import { inNamespace, type KubeObject } from '../protocol/objects.js';
import type { ClusterView } from './cluster-view.js';
import { overwritesAmong, withoutOverwrites, type FindSecret } from './generated-values.js';
import { liveOf } from './history.js';
import { documentsIn, objectsAmong, type ChartOutput } from './output.js';
import { template, type ChartInput, type ReleaseState } from './template.js';

/** An output, and what there is to say about how it was made. */
export interface Spared {
  output: ChartOutput;
  warnings: string[];
}

/** A step's chart with all that it is rendered from: its values, its `.Release`, and what it sees of the cluster. */
export class Templates {
  constructor(
    /** One for each item of the step's `forEach`. */
    readonly inputs: ChartInput[],
    readonly namespace: string,
    readonly state: ReleaseState,
    readonly view?: ClusterView,
  ) {}

  static of({ each, ...chart }: ChartInput & Pick<Chart, 'each'>, state: ReleaseState, view?: ClusterView): Templates {
    const inputs = each?.map((item) => ({ ...chart, values: withItem(chart.values, item) })) ?? [chart];
    return new Templates(inputs, chart.namespace, state, view);
  }

  with(inputs: ChartInput[]): Templates {
    return new Templates(inputs, this.namespace, this.state, this.view);
  }

  seeing(view: ClusterView | undefined): Templates {
    return new Templates(this.inputs, this.namespace, this.state, view);
  }

  /** What its renderings have asked the cluster. */
  get lookups(): Lookup[] {
    return [...(this.view?.lookups.values() ?? [])];
  }

  readonly live = async (object: KubeObject): Promise<KubeObject | undefined> =>
    this.view && liveOf(this.view.kube, inNamespace(object, this.namespace));

  async render(): Promise<ChartOutput> {
    const results = await mapConcurrently(this.inputs, (input) => template(input, this.state, this.view));
    return {
      documents: results.flatMap(({ files }) => documentsIn(files)),
      notes: results.flatMap(({ notes }) => notes || []).join('\n'),
    };
  }

  /** For a rendering that only answers a question. A fault of the chart shows again in the one that counts. */
  renderUnlessRefused(): Promise<ChartOutput | undefined> {
    return this.render().catch((error: unknown) => {
      if (error instanceof ProgramFailed) return undefined;
      throw error;
    });
  }

  /** One of its outputs, with the values of the Secrets that `find` gives in place of those that it made up. */
  async sparing(output: ChartOutput, find: FindSecret, sparesKept = false): Promise<Spared> {
    const overwrites = await overwritesAmong(objectsAmong(output.documents), find);
    if (overwrites.length === 0) return { output, warnings: [] };
    return withoutOverwrites(output, await this.render(), overwrites, sparesKept);
  }
}
