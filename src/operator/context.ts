import type { Falsework } from '../client/client.js';
import type { Kube } from '../kube/kube.js';
import type { Blueprint } from '../plan/blueprint.js';
import type { Intervals } from './last-run.js';

export type Log = Record<'info' | 'warn', (message: string, fields?: Record<string, unknown>) => void>;

/** What all of an operator's controllers share. */
export interface OperatorContext extends Intervals {
  /** Acts as the operator, which reads and writes only the resources themselves. */
  kube: Kube;
  client: Falsework;
  blueprints: Blueprint[];
  /** The account that everything else is done as, in each resource's own namespace. */
  serviceAccount: string;
  log: Log;
  onRunEnded(kind: string, outcome: string): void;
}
