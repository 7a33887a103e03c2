import { summaryOf } from '../../engine/model/kinds.js';
import { depthsOf } from '../../plan/graph.js';
import type { Step } from '../../plan/schema.js';
import { table } from './terminal.js';

export function describeStep({
  objects,
  temporary,
  onDestroy,
  approval,
  run,
  waitFor,
  capture,
  outputs,
  endsModule,
}: Step): string {
  const traits = [
    endsModule && 'ends a module',
    outputs && `gives ${Object.keys(outputs).join(', ')}`,
    temporary && 'temporary',
    onDestroy && 'on destroy',
    capture && 'captures files',
    approval && 'needs approval',
    waitFor && `waits for ${summaryOf(waitFor)}`,
    run && run !== 'onSpecChange' && `runs ${run === 'onChange' ? 'on change' : run}`,
  ];
  return [summaryOf(objects), ...traits].filter(Boolean).join('; ');
}

/** One row for each step, indented by its depth. */
export function drawText(steps: Step[]): string[] {
  const depths = depthsOf(steps);
  const rows = steps.map((step) => {
    const indent = '·'.repeat(2 * Math.min(depths.get(step.name) ?? 0, 12));
    return [`${indent}${step.name}`, step.needs.length > 0 ? `← ${step.needs.join(', ')}` : '', describeStep(step)];
  });
  return table(rows).map((line) => line.replace(/^·+/, (indent) => ' '.repeat(indent.length)));
}

export function drawMermaid(steps: Step[]): string[] {
  // A step's name may be one of Mermaid's keywords, and an object's may hold anything.
  const ids = new Map(steps.map(({ name }, index) => [name, `s${index}`]));
  const escaped = (text: string): string => text.replace(/[^\w ,.-]/gu, (character) => `#${character.codePointAt(0)};`);
  const node = (step: Step): string => {
    const label = `"${step.name}<br/>${escaped(describeStep(step).replaceAll(';', ','))}"`;
    return `  ${ids.get(step.name)}${step.temporary || step.onDestroy ? `([${label}])` : `[${label}]`}`;
  };
  const edges = steps.flatMap(({ name, needs }) => needs.map((need) => `  ${ids.get(need)} --> ${ids.get(name)}`));
  return ['flowchart TD', ...steps.map(node), ...edges];
}
