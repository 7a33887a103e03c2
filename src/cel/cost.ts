import { Optional, type ASTNode, type ParseResult } from '@marcbachmann/cel-js';

/** One unit is an operation, an item of a list or map, or ten characters. The limit is that of Kubernetes. */
const COST_LIMIT = 1_000_000;
const CHARACTERS_PER_UNIT = 10;
/** An error records its stack, which is slow, and `exists` or `||` go on after one. */
const ERROR_COST = 50;

export class TooCostly extends Error {
  override readonly name = 'TooCostly';

  constructor() {
    super(`the expression costs more than the limit of ${COST_LIMIT} operations`);
  }
}

/** The library's evaluator, as it is handed to macros. Every node of an expression passes through `run`. */
export interface Evaluator {
  run: (node: ASTNode, context: unknown) => unknown;
}

/** The operators that may read all of their operands. Selecting a field or an item does not. */
const READS_OPERANDS = new Set(['call', 'rcall', '==', '!=', 'in', '+', '<', '<=', '>', '>=']);

/** Functions that only pass their operands on. */
const PASSES_ON = new Set<unknown>(['has', 'bind', 'dyn', 'or', 'orValue', 'hasValue', 'value']);

/** Functions that cost more than reading their operands, by the sizes of those. */
const SURCHARGES = new Map<unknown, (first: number, second: number) => number>([
  ...['contains', 'indexOf', 'lastIndexOf', 'split', 'join'].map((name) => [name, product] as const),
  ['duration', (text) => text ** 3],
  // With a time zone, each builds a date formatter.
  ...'Date DayOfMonth DayOfWeek DayOfYear FullYear Hours Minutes Month Seconds'
    .split(' ')
    .map((unit) => [`get${unit}`, (_: number, zone: number) => (zone > 0 ? 500 : 0)] as const),
]);

function product(first: number, second: number): number {
  return first * second;
}

/** Evaluation is synchronous, so one account serves every expression. */
let remaining = Infinity;
let sizes = new WeakMap<object, number>();
const exceeded = new TooCostly();

export function spend(units: number): void {
  remaining -= units;
  if (remaining < 0) throw exceeded;
}

/** CEL absorbs some errors, so the account decides whether the limit was passed, and not what `work` throws. */
export function withinLimit<T>(work: () => T): T {
  remaining = COST_LIMIT;
  sizes = new WeakMap();
  try {
    return work();
  } finally {
    spend(0);
  }
}

/** The library has no cost limit, and shows its evaluator only to the nodes of an expression. */
export function metered(program: ParseResult): ParseResult {
  const root = program.ast as ASTNode & { evaluate(evaluator: Evaluator, node: ASTNode, context: unknown): unknown };
  const evaluate = root.evaluate.bind(root);
  const evaluateMetered: typeof evaluate = (evaluator, node, context) => {
    const { run } = evaluator;
    evaluator.run = meter(run.bind(evaluator), root);
    try {
      const value = evaluate(evaluator, node, context);
      spend(sizeOf(value));
      return value;
    } finally {
      evaluator.run = run;
      // A node replaces its own method when it is first evaluated.
      root.evaluate = evaluateMetered;
    }
  };
  root.evaluate = evaluateMetered;
  return program;
}

/** Charges for each operand as soon as it is known, which is before the operation that takes it starts. */
function meter(run: Evaluator['run'], root: ASTNode): Evaluator['run'] {
  let operation = { node: root, operands: [] as number[] };
  return (node, context) => {
    spend(1);
    const parent = operation;
    operation = { node, operands: [] };
    try {
      const value = run(node, context);
      if (readsOperands(parent.node)) {
        // Operands are evaluated from the last to the first.
        parent.operands.unshift(sizeOf(value));
        const [first = 0, second = 0] = parent.operands;
        spend(first + (SURCHARGES.get(functionOf(parent.node))?.(first, second) ?? 0));
      }
      return value;
    } catch (error) {
      spend(ERROR_COST);
      throw error;
    } finally {
      operation = parent;
    }
  };
}

function functionOf(node: ASTNode): string | undefined {
  return node.op === 'call' || node.op === 'rcall' ? node.args[0] : undefined;
}

function readsOperands(operation: ASTNode): boolean {
  return READS_OPERANDS.has(operation.op) && !PASSES_ON.has(functionOf(operation));
}

/** A part that a value holds twice counts twice, though it is measured once. */
function sizeOf(value: unknown): number {
  if (typeof value === 'string') return value.length / CHARACTERS_PER_UNIT;
  if (typeof value !== 'object' || value === null) return 0;
  if (ArrayBuffer.isView(value)) return value.byteLength / CHARACTERS_PER_UNIT;
  if (value instanceof Optional) return value.hasValue() ? sizeOf(value.value()) : 0;
  let size = sizes.get(value);
  if (size === undefined) {
    const parts: unknown[] = Array.isArray(value)
      ? value
      : [...(value instanceof Map ? value : Object.entries(value))].flat();
    size = parts.reduce<number>((sum, part) => sum + 1 + sizeOf(part), 0);
    sizes.set(value, size);
  }
  return size;
}
