import { Environment, type ParseResult } from '@marcbachmann/cel-js';
import { LRUCache } from 'lru-cache';
import { mapValues } from '../collections.js';
import { isMapping } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { metered, TooCostly, withinLimit } from './cost.js';
import { withRe2 } from './matches.js';
import { toCel, toJson } from './values.js';

/** The same as Kubernetes allows. */
const MAX_LENGTH = 100_000;

interface Node {
  op: string;
  args: unknown;
}

/** CEL over some named variables. Values go in and come out as plain JSON, and every evaluation has a cost limit. */
export class Expressions<Name extends string> {
  private readonly programs = new LRUCache<string, ParseResult>({
    maxSize: 10 * MAX_LENGTH,
    sizeCalculation: (_, source) => source.length,
  });
  private environment?: Environment;

  /** Takes each variable's CEL type, such as `map`, `int` or `dyn`. */
  constructor(private readonly variables: Record<Name, string>) {}

  /** What is wrong with an expression's syntax or types, if anything. */
  check(source: string): string | undefined {
    try {
      const { valid, error } = withinLimit(() => this.parse(source).check());
      return valid ? undefined : summaryOf(error);
    } catch (error) {
      return summaryOf(error);
    }
  }

  /** Throws {@link TooCostly}, or an error of one line if the expression has no value. */
  evaluate(source: string, values: Record<Name, unknown>): unknown {
    try {
      const program = this.programs.get(source) ?? metered(this.parse(source));
      this.programs.set(source, program);
      const context = mapValues(values, (value) => toCel(value));
      return toJson(withinLimit((): unknown => program(context)));
    } catch (error) {
      throw error instanceof TooCostly ? error : new Error(summaryOf(error), { cause: error });
    }
  }

  /** The numbers that a variable is compared with. */
  boundsOf(source: string, variable: Name): number[] {
    const numberIn = ({ op, args }: Node): number[] =>
      op === '-_'
        ? numberIn(args as Node).map((each) => -each)
        : op === 'value' && ['number', 'bigint'].includes(typeof args)
          ? [Number(args)]
          : [];
    const within = ({ op, args }: Node): number[] => {
      const operands = args as Node[];
      if (op === '&&' || op === '||') return operands.flatMap(within);
      const isComparison =
        ['<', '<=', '>', '>=', '==', '!='].includes(op) &&
        operands.some((each) => each.op === 'id' && each.args === variable);
      return isComparison ? operands.flatMap(numberIn) : [];
    };
    return within(this.parse(source).ast);
  }

  private parse(source: string): ParseResult {
    if (source.length > MAX_LENGTH) throw new Error(`the expression is longer than ${MAX_LENGTH} characters`);
    this.environment ??= environmentOf(this.variables);
    return this.environment.parse(source);
  }
}

function environmentOf(variables: Record<string, string>): Environment {
  const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false });
  for (const [name, type] of Object.entries(variables)) environment.registerVariable(name, type);
  return withRe2(withMixedArithmetic(environment));
}

/** JSON cannot tell 2.0 from 2, so whether a field is an int or a double may change with its value. */
function withMixedArithmetic(base: Environment): Environment {
  const operations: Record<string, (a: number, b: number) => number> = {
    '+': (a, b) => a + b,
    '-': (a, b) => a - b,
    '*': (a, b) => a * b,
    '/': (a, b) => a / b,
  };
  for (const [operator, operation] of Object.entries(operations)) {
    const handler = (a: unknown, b: unknown): number => operation(Number(a), Number(b));
    base.registerOperator(`int ${operator} double: double`, handler);
    base.registerOperator(`double ${operator} int: double`, handler);
  }
  return base;
}

/** The library's full message draws the source over several lines. */
function summaryOf(error: unknown): string {
  return isMapping(error) && typeof error.summary === 'string' ? error.summary : messageOf(error);
}
