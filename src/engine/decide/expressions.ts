import type { Plan } from '../../plan/schema.js';
import type { Path, Problem } from '../../protocol/problems.js';
import { checkExpression, faultInPass } from '../../readiness/index.js';

/** What is wrong with the CEL in a Plan. */
export function expressionProblems({ spec }: Plan): Problem[] {
  const refusal = (fault: string | undefined, path: Path): Problem[] =>
    fault ? [{ path: ['spec', ...path], message: `is not valid CEL: ${fault}` }] : [];
  const check = (source: string | undefined, ...path: Path): Problem[] =>
    refusal(source && checkExpression(source), path);
  return [
    ...spec.steps.flatMap(({ readiness = [], waitFor = [], checks = [] }, step) => [
      ...readiness.flatMap((rule, index) =>
        (['ready', 'failed'] as const).flatMap((field) => check(rule[field], 'steps', step, 'readiness', index, field)),
      ),
      ...waitFor.flatMap(({ ready }, index) => check(ready, 'steps', step, 'waitFor', index, 'ready')),
      ...checks.flatMap((each, index) => refusal(faultInPass(each), ['steps', step, 'checks', index, 'pass'])),
    ]),
    ...Object.entries(spec.outputs ?? {}).flatMap(([name, { value }]) => check(value, 'outputs', name, 'value')),
  ];
}
