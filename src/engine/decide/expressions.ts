import { gatesOf } from '../../plan/members.js';
import type { Plan, Step } from '../../plan/schema.js';
import { stepPath } from '../../plan/validate.js';
import type { Path, Problem } from '../../protocol/problems.js';
import { checkExpression, faultInPass } from '../../readiness/index.js';
import { outputExpressions } from './outputs.js';

/** What is wrong with the CEL in a Plan. */
export function expressionProblems({ spec }: Plan): Problem[] {
  const check = (source: string | undefined, path: Path, checker = checkExpression): Problem[] => {
    const fault = source && checker(source);
    return fault ? [{ path, message: `is not valid CEL: ${fault}` }] : [];
  };
  const inOutputs = (at: Path, outputs: Step['outputs'] = {}): Problem[] =>
    Object.entries(outputs).flatMap(([name, { value }]) =>
      check(value, [...at, 'outputs', name, 'value'], (source) => outputExpressions.check(source)),
    );
  const inSteps = spec.steps.flatMap((step, stepIndex) => {
    const { readiness = [], waitFor = [], checks = [], outputs } = step;
    const at = stepPath(step, stepIndex);
    return [
      ...readiness.flatMap((rule, index) =>
        (['ready', 'failed'] as const).flatMap((field) => check(rule[field], [...at, 'readiness', index, field])),
      ),
      ...waitFor.flatMap(({ ready }, index) => check(ready, [...at, 'waitFor', index, 'ready'])),
      ...checks.flatMap((each, index) => check(each.pass, [...at, 'checks', index, 'pass'], () => faultInPass(each))),
      ...gatesOf(step.members).flatMap(([name, gate]) =>
        check(gate.pass, [...at, 'members', name, 'pass'], () => faultInPass(gate)),
      ),
      ...inOutputs(at, outputs),
    ];
  });
  return [...inSteps, ...inOutputs(['spec'], spec.outputs)];
}
