import type { Context } from './context.js';
import { kindsNamed } from './kinds.js';
import { Service } from './service.js';

export interface OperatorOptions extends Omit<Context, 'onRunEnded'> {
  /** By default, every kind whose CRD came from `falsework crds`. */
  kinds?: string[];
  /** All by default. */
  namespaces?: string[];
}

/** Turns resources into runs, and runs into status. It starts as it is made. */
export class Operator {
  private readonly services: Service[];
  private readonly runs = new Map<string, number>();

  constructor({ kinds = [], namespaces = [], ...shared }: OperatorOptions) {
    const onRunEnded = (kind: string, outcome: string): void => tally(this.runs, { kind, outcome });
    const reach = { namespaces: [...new Set(namespaces)], isChosen: kinds.length > 0 };
    this.services = kindsNamed(kinds, shared.blueprints).map(
      (kind) => new Service({ ...shared, onRunEnded }, kind, reach),
    );
  }

  /** Whether it sees every resource that it is to serve. */
  get isReady(): boolean {
    return this.services.every(({ isReady }) => isReady);
  }

  /** In Prometheus's text format. */
  metrics(): string {
    const resources = new Map<string, number>();
    for (const { kind, controllers } of this.services) {
      for (const { phase } of controllers.values()) if (phase) tally(resources, { kind: kind.kind, phase });
    }
    return [
      ...family('falsework_operator_resources', 'gauge', resources),
      ...family('falsework_operator_runs_total', 'counter', this.runs),
    ].join('');
  }

  /** Leaves every run to go on. */
  stop(): void {
    for (const service of this.services) service.close();
  }
}

function tally(series: Map<string, number>, labels: Record<string, string>): void {
  const key = Object.entries(labels)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join();
  series.set(key, (series.get(key) ?? 0) + 1);
}

function family(name: string, type: string, series: Map<string, number>): string[] {
  return [`# TYPE ${name} ${type}\n`, ...[...series].map(([labels, value]) => `${name}{${labels}} ${value}\n`)];
}
