import { Expressions } from '../cel/index.js';
import { InvalidInput, messageOf, type Path } from '../protocol/problems.js';
import type { ParameterValues } from './parameters.js';

const overParameters = new Expressions({ params: 'map' });

/** Whether a step's `when` holds. One that has no answer is refused, since taking it for false would prune the step. */
export function holds(when: string | boolean | undefined, values: ParameterValues, path: Path): boolean {
  if (typeof when !== 'string') return when ?? true;
  const refuse = (message: string): never => {
    throw new InvalidInput([{ path, message }]);
  };
  const fault = overParameters.check(when);
  if (fault) refuse(`is not valid CEL: ${fault}`);
  let value: unknown;
  try {
    value = overParameters.evaluate(when, { params: Object.fromEntries(values) });
  } catch (error) {
    refuse(`has no value: ${messageOf(error)}`);
  }
  return typeof value === 'boolean' ? value : refuse('must give true or false');
}
