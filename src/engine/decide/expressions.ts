import type { Plan } from '../../plan/schema.js';
import type { Path, Problem } from '../../protocol/problems.js';
import { checkExpression } from '../../readiness/index.js';

/** What is wrong with the CEL in a Plan. */
export function expressionProblems({ spec }: Plan): Problem[] {
  const check = (source: string | undefined, ...path: Path): Problem[] => {
    const fault = source && checkExpression(source);
    return fault ? [{ path: ['spec', ...path], message: `is not valid CEL: ${fault}` }] : [];
  };
  return [
    ...spec.steps.flatMap(({ readiness = [], waitFor = [] }, step) => [
      ...readiness.flatMap((rule, index) =>
        (['ready', 'failed'] as const).flatMap((field) => check(rule[field], 'steps', step, 'readiness', index, field)),
      ),
      ...waitFor.flatMap(({ ready }, index) => check(ready, 'steps', step, 'waitFor', index, 'ready')),
    ]),
    ...Object.entries(spec.outputs ?? {}).flatMap(([name, { value }]) => check(value, 'outputs', name, 'value')),
  ];
}
