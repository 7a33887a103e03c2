import { Counter, Gauge, Registry } from 'prom-client';
import type { Context } from './context.js';
import { kindsNamed } from './kinds.js';
import { Service } from './service.js';

export interface OperatorOptions extends Omit<Context, 'onRunEnded'> {
  /** By default, every kind whose CRD came from `falsework crds`. */
  kinds?: string[];
  /** All by default. */
  namespaces?: string[];
}

/** Starts a run for each change of a resource, and writes its outcome to the status. The constructor starts it. */
export class Operator {
  readonly metrics = new Registry();
  private readonly services: Service[];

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
    const reach = { namespaces: [...new Set(namespaces)], isChosen: kinds.length > 0 };
    this.services = kindsNamed(kinds, shared.blueprints).map(
      (kind) => new Service({ ...shared, onRunEnded }, kind, reach),
    );
  }

  /** Whether every watch has synced. */
  get isReady(): boolean {
    return this.services.every(({ isReady }) => isReady);
  }

  /** Cancels no run. */
  stop(): void {
    for (const service of this.services) service.close();
  }

  private countResources(): void {
    this.resourceCount.reset();
    for (const { kind, controllers } of this.services) {
      for (const { phase } of controllers.values()) if (phase) this.resourceCount.inc({ kind: kind.kind, phase });
    }
  }
}
