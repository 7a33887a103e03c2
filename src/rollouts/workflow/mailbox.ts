import {
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  setCurrentDetails,
  setHandler,
  workflowInfo,
  type ChildWorkflowHandle,
  type Workflow,
} from '@temporalio/workflow';
import { code, truncated } from '../../protocol/text.js';
import { PROGRESS_QUERY } from '../../protocol/workflows.js';
import { handleCommands, type Command } from '../../workflows/commands.js';
import { pageOf, quoted } from '../../workflows/details.js';
import type { Coalescing, RolloutRequest } from '../contract.js';
import { ROLLOUT_COMMANDS, SUPERSEDE_SIGNAL, type RolloutCommand, type RolloutProgress } from '../protocol.js';
import { checkCommand, FORMS } from '../rules/commands.js';
import { progressOf } from '../rules/progress.js';
import { react } from '../rules/react.js';
import type { Driver } from './driver.js';

interface Receiver {
  check(command: RolloutCommand, given: unknown): void;
  perform(command: RolloutCommand, given: unknown): unknown;
  ignore(reason: string): void;
  supersede?(by: string, coalesce?: Coalescing): void;
}

/** A Rollout's signals and updates. Those that come while nothing can take them wait here, in order. */
export class Mailbox {
  private receiver?: Receiver;

  constructor() {
    const commandOf = (name: RolloutCommand): Command => ({
      description: `${FORMS[name].effect}. Takes ${FORMS[name].usage}`,
      check: (given) => this.receiver?.check(name, given),
      perform: (given) => this.withReceiver((receiver) => receiver.perform(name, given)),
    });
    const supersede = (by: unknown, coalesce?: Coalescing): void =>
      void this.withReceiver((receiver) => receiver.supersede?.(String(by), coalesce));
    setHandler(defineSignal<[unknown, Coalescing?]>(SUPERSEDE_SIGNAL), supersede, {
      description: 'Sent by a newer Rollout that was started with ifBusy: supersede',
    });
    const commands = Object.fromEntries(ROLLOUT_COMMANDS.map((name) => [name, commandOf(name)]));
    handleCommands(commands, (reason) => void this.withReceiver((receiver) => receiver.ignore(reason)));
  }

  hold(): void {
    this.receiver = undefined;
  }

  deliverTo(driver: Driver): void {
    setHandler(defineQuery<RolloutProgress>(PROGRESS_QUERY), () => progressOf(driver.state), {
      description: "Each wave's and target's state",
    });
    this.receiver = {
      check: (command, given) => void react(driver.state, { kind: 'command', command, given }, Date.now()),
      perform(command, given) {
        const reply = driver.dispatch({ kind: 'command', command, given });
        driver.ignoredSignal = undefined;
        return reply;
      },
      supersede: (by, coalesce) => void driver.dispatch({ kind: 'superseded', by: truncated(by, 300), coalesce }),
      ignore(reason) {
        driver.ignoredSignal = reason;
        driver.describe();
      },
    };
  }

  /** For a Rollout that runs as a child. What is wrong with a command wherever that stands is refused here. */
  forwardTo(child: ChildWorkflowHandle<Workflow>, request: RolloutRequest): void {
    const page = pageOf({ namespace: workflowInfo().namespace, workflowId: child.workflowId });
    const details = `This Rollout runs as the child workflow [${code(child.workflowId)}](${page}), whose page shows its waves and targets.`;
    setCurrentDetails(details);
    this.receiver = {
      check: (command, given) => checkCommand(request, command, given),
      async perform(command, given) {
        await child.signal<[unknown]>(command, given);
        return `Passed on as a signal to workflow ${child.workflowId}, whose page shows whether it took effect.`;
      },
      ignore: (reason) => setCurrentDetails(`${details}\n\n**A signal was ignored:** ${quoted(reason)}`),
    };
  }

  private withReceiver(task: (receiver: Receiver) => unknown): unknown {
    if (this.receiver) return task(this.receiver);
    return CancellationScope.nonCancellable(() => condition(() => this.receiver !== undefined)).then(() =>
      this.withReceiver(task),
    );
  }
}
