import type { ASTNode, Environment } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import { spend, type Evaluator } from './cost.js';

/** Compiling cannot be interrupted, and a repeat count multiplies a pattern by up to 1,000. */
const MAX_PATTERN_LENGTH = 1000;
const COST_PER_INSTRUCTION = 10;
/** At worst, matching takes a step for each instruction and character. */
const STEPS_PER_UNIT = 20;

interface Checker {
  check(node: ASTNode, context: unknown): { name: string };
  getType(name: string): unknown;
}

/**
 * The library's `matches` uses JavaScript's engine, which takes exponential time for some patterns. It cannot be
 * replaced, but a macro of the same name comes first, whatever type of receiver the macro declares.
 */
export function withRe2(environment: Environment): Environment {
  type Call = { receiver: ASTNode; args: [ASTNode, ASTNode] };
  return environment
    .registerFunction('bytes.matches(ast): bool', ({ receiver, args }: Call) => macro(receiver, args[0]))
    .registerFunction('matches(ast, ast): bool', ({ args }: Call) => macro(...args));
}

function macro(text: ASTNode, pattern: ASTNode): object {
  let literal: RE2JS | undefined;
  return {
    async: false,
    typeCheck(checker: Checker, _macro: unknown, context: unknown): unknown {
      const types = [text, pattern].map((node) => checker.check(node, context).name);
      if (types.some((type) => type !== 'string' && type !== 'dyn')) throw notText();
      if (pattern.op === 'value') literal = compile(pattern.args);
      return checker.getType('bool');
    },
    evaluate(evaluator: Evaluator, _macro: unknown, context: unknown): boolean {
      const subject = evaluator.run(text, context);
      if (typeof subject !== 'string') throw notText();
      const compiled = literal ?? compile(evaluator.run(pattern, context));
      spend((compiled.programSize() * subject.length) / STEPS_PER_UNIT);
      return compiled.test(subject);
    },
  };
}

function compile(pattern: unknown): RE2JS {
  if (typeof pattern !== 'string') throw notText();
  if (pattern.length > MAX_PATTERN_LENGTH)
    throw new Error(`a pattern may have ${MAX_PATTERN_LENGTH} characters at most`);
  spend(pattern.length * COST_PER_INSTRUCTION);
  const compiled = RE2JS.compile(pattern);
  spend(compiled.programSize() * COST_PER_INSTRUCTION);
  return compiled;
}

function notText(): Error {
  return new Error('matches takes a string and a pattern');
}
