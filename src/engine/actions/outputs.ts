import { labelOf } from '../../protocol/objects.js';
import { outputsOf } from '../decide/outputs.js';
import { readOutput } from '../observe/outputs.js';
import type { Action } from './index.js';

/** Waits until each output of a step has a value, and records it for the steps that use it. */
export const recordOutputs: Action = {
  activity: 'recordOutputs',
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
      // Of two attempts the first counts, since a later step may have used it already.
      await attempt.updateRecord((current) => ({ ...current, outputs: { [output.id]: value, ...current.outputs } }));
    }
  },
};
