import { bytesOf } from '../../plan/limits.js';
import { keyOf, labelOf } from '../../protocol/objects.js';
import { withFixedOutputs } from '../decide/fixed.js';
import { hookOutputKeyOf, outputsOf } from '../decide/outputs.js';
import { ActionFailure } from '../model/errors.js';
import { LARGEST_OUTPUTS, readOutput } from '../observe/outputs.js';
import type { Action } from './attempt.js';

/** Waits until each output of a step has a value, and records it for the steps that use it. */
export const recordOutputs: Action = {
  activity: 'recordOutputs',
  moment: 'end',
  neededBy({ step, mustReadOutputs }) {
    const summary = `Read the outputs of ${step.name}`;
    return mustReadOutputs ? { summary, firstTry: { activity: 'recordOutputs', summary } } : undefined;
  },
  async run(attempt) {
    const { access, index, step } = attempt;
    const record = await attempt.readRecord();
    for (const output of outputsOf(index, step).filter(({ id }) => !Object.hasOwn(index.outputs, id))) {
      let reading = await readOutput(access.kube, index, record, output);
      for (let round = 0; 'cause' in reading; round++) {
        await attempt.pause(round, {
          object: labelOf(output.from),
          cause: `output ${output.id} has no value: ${reading.cause}`,
        });
        reading = await readOutput(access.kube, index, record, output);
      }
      const { value } = reading;
      const isOfHook = index.items.get(keyOf(output.from))?.step.hook !== undefined;
      await attempt.updateRecord((current) => {
        // Of two attempts the first counts, since a later step may have used it already.
        const outputs = { [output.id]: value, ...current.outputs };
        if (bytesOf(outputs) > LARGEST_OUTPUTS.ofSteps)
          throw new ActionFailure({
            cause: `with ${output.id}, the steps' outputs are larger than the limit of 512 kB`,
          });
        const hookOutputs = isOfHook
          ? { ...current.hookOutputs, [hookOutputKeyOf(output)]: value }
          : current.hookOutputs;
        const next = { ...current, outputs, hookOutputs };
        return index.plan.spec.fixed ? withFixedOutputs(next, index.withOutputs(outputs)) : next;
      });
    }
  },
};
