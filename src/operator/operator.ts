import { Counter, Gauge, Registry } from 'prom-client';
import { KindController } from './kind-controller.js';
import { kindsNamed } from './kinds.js';
import type { OperatorContext } from './resource.js';

export interface OperatorOptions extends Omit<OperatorContext, 'onRunEnded'> {
  /** By default, every kind whose CRD came from `falsework crds`. */
  kinds?: string[];
  /** All by default. */
  namespaces?: string[];
}

/** Starts a run for each change of a resource, and writes its outcome to the status. The constructor starts it. */
export class Operator {
  readonly metrics = new Registry();
  private readonly kindControllers: KindController[];

  private readonly runCount = new Counter({
    name: 'falsework_operator_runs_total',
    help: 'Runs that have ended',
    labelNames: ['kind', 'outcome'],
    registers: [this.metrics],
  });

  private readonly resourceCount = new Gauge({
    name: 'falsework_operator_resources',
    help: 'Resources in each phase',
    labelNames: ['kind', 'phase'],
    registers: [this.metrics],
    collect: (): void => this.countResources(),
  });

  constructor({ kinds = [], namespaces = [], ...shared }: OperatorOptions) {
    const onRunEnded = (kind: string, outcome: string): void => this.runCount.inc({ kind, outcome });
    const options = { namespaces: [...new Set(namespaces)], isExplicit: kinds.length > 0 };
    this.kindControllers = kindsNamed(kinds, shared.blueprints).map(
      (kind) => new KindController({ ...shared, onRunEnded }, kind, options),
    );
  }

  /** Whether every watch has synced. */
  get isReady(): boolean {
    return this.kindControllers.every(({ isReady }) => isReady);
  }

  /** Cancels no run. */
  stop(): void {
    for (const controller of this.kindControllers) controller.close();
  }

  private countResources(): void {
    this.resourceCount.reset();
    for (const { kind, controllers } of this.kindControllers) {
      for (const { phase } of controllers.values()) if (phase) this.resourceCount.inc({ kind: kind.kind, phase });
    }
  }
}
