import type { Attempt, Ending, Opening, Order, Task, Ticket } from '../engine/contract.js';
import type { Engine, Preview } from '../engine/engine.js';
import { isStoredInput, orderOf } from '../engine/opening/order.js';
import type { RunRef } from '../protocol/failures.js';
import type { Verb } from '../protocol/workflows.js';
import { asActivity } from './context.js';

export type * from '../engine/contract.js';
export type { Preview };

export interface Dependencies {
  engine: Engine;
  temporalAddress: string;
  /** Whether the Temporal namespace has our search attribute. */
  isSearchable: () => Promise<boolean>;
}

/** What a workflow cannot find out for itself. */
export interface Identity extends Omit<Order, 'input'> {
  temporalAddress: string;
  isSearchable: boolean;
  inputBytes: number;
}

/** The names are those that the history shows. */
export interface Activities {
  identify(verb: Verb, target: unknown, options: unknown): Promise<Identity>;
  preview(order: Order): Promise<Preview>;
  checkIfUnchanged(order: Order): Promise<Opening | undefined>;
  open(order: Order, run: RunRef): Promise<Opening>;
  awaitApproval(ticket: Ticket): Promise<void>;
  /** The UI's timeline shows a local activity's name and not its summary, so the step is in the name. */
  [name: `${'apply' | 'createHelper'} ${string}`]: (task: Task) => Promise<Attempt>;
  wait(task: Task): Promise<Attempt>;
  captureFiles(task: Task): Promise<Attempt>;
  deleteHelpers(ticket: Ticket): Promise<{ deleted: number }>;
  deleteObjects(task: Task): Promise<Attempt>;
  deleteNamespace(task: Task): Promise<Attempt>;
  readOutputs(ticket: Ticket): Promise<Record<string, unknown>>;
  close(ending: Ending): Promise<void>;
}

/** Temporal calls this for any name that is not registered. */
interface Fallback {
  default(task: Task): Promise<Attempt>;
}

export function createActivities({ engine, temporalAddress, isSearchable }: Dependencies): Activities & Fallback {
  const advance = (task: Task): Promise<Attempt> => asActivity(task.step, (call) => engine.advance(task, call));
  return {
    identify: (verb, target, options) =>
      asActivity(undefined, async () => ({
        ...orderOf(verb, target, options),
        temporalAddress,
        isSearchable: await isSearchable(),
        inputBytes: Number(isStoredInput(target) && target.bytes) || 0,
      })),
    preview: (order) => asActivity(undefined, (call) => engine.preview(order, call)),
    checkIfUnchanged: (order) => asActivity(undefined, () => engine.openRepeat(order)),
    open: (order, run) => asActivity(undefined, (call) => engine.open(order, run, call)),
    awaitApproval: (ticket) => asActivity(undefined, (call) => engine.hold(ticket, call)),
    default: advance,
    wait: advance,
    captureFiles: (task) => asActivity(task.step, (call) => engine.capture(task, call)),
    deleteHelpers: (ticket) => asActivity(undefined, async () => ({ deleted: await engine.removeHelpers(ticket) })),
    deleteObjects: (task) => asActivity(task.step, (call) => engine.prune(task, call)),
    deleteNamespace: (task) => asActivity(task.step, (call) => engine.deleteNamespace(task, call)),
    readOutputs: (ticket) => asActivity(undefined, () => engine.outputs(ticket)),
    close: (ending) => asActivity(undefined, () => engine.close(ending)),
  };
}
