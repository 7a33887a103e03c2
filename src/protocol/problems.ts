export type Path = (string | number)[];

export interface Place {
  file?: string;
  line?: number;
  column?: number;
}

/** Something wrong with the input. The path leads from the root of the resource to the field. */
export interface Problem extends Place {
  path?: Path;
  message: string;
}

/** The input was refused, before anything changed. */
export class InvalidInput extends Error {
  override readonly name = 'InvalidInput';

  constructor(readonly problems: Problem[]) {
    super(formatProblems(problems));
  }
}

const MOST_PROBLEMS_SHOWN = 50;

export function formatPath(path: Path): string {
  const part = (key: string | number): string =>
    typeof key === 'string' && /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  return path.map(part).join('').replace(/^\./, '');
}

/** `plan.yaml:12:7: spec.steps[1].needs[0]: no step is named "db"` */
export function formatProblem({ file, line, column, path, message }: Problem): string {
  const place = file ? [file, line, column].filter(Boolean).join(':') : line && `line ${line}`;
  return [place, path && formatPath(path), message].filter(Boolean).join(': ');
}

function formatProblems(problems: Problem[]): string {
  const lines = problems.slice(0, MOST_PROBLEMS_SHOWN).map(formatProblem);
  if (problems.length > lines.length) lines.push(`and ${problems.length - lines.length} more`);
  return lines.length === 1 ? lines.join() : [`${problems.length} problems:`, ...lines].join('\n  ');
}

export function messageOf(error: unknown): string {
  return typeof error === 'object' && error !== null && 'message' in error ? String(error.message) : String(error);
}

const MOST_WARNINGS = 100;

/** Each warning once for each place, and no more than a result has room for. A step repeats some without their place. */
export function distinct(warnings: Problem[]): Problem[] {
  const placed = new Set(warnings.filter(({ path }) => path).map(({ message }) => message));
  const telling = warnings.filter(({ path, message }) => path ?? !placed.has(message));
  return [...new Map(telling.map((each) => [formatProblem(each), each])).values()].slice(0, MOST_WARNINGS);
}

export function refuseAny(problems: Problem[]): void {
  if (problems.length > 0) throw new InvalidInput(problems);
}

export function refuse(message: string, path?: Path): never {
  throw new InvalidInput([{ ...(path && { path }), message }]);
}

/** Takes a problem whose path starts at some value, and points it at where that value was written. */
export type Locate = (problem: Problem) => Problem;

export const asGiven: Locate = (problem) => problem;

/** For the problems of a value that stands at `prefix`. */
export function under(...prefix: Path): Locate {
  return (problem) => ({ ...problem, path: [...prefix, ...(problem.path ?? [])] });
}

export function located(error: unknown, locate: Locate): unknown {
  return error instanceof InvalidInput ? new InvalidInput(error.problems.map(locate)) : error;
}

/** For `.catch`, where a refusal only means that there is nothing to be had. */
export function unlessRefused(error: unknown): undefined {
  if (!(error instanceof InvalidInput)) throw error;
}

/** Says which of several releases a problem is of, unless its place does. */
export function ofNamed(name: string, problem: Problem): Problem {
  return problem.file || problem.message.startsWith(`${name}: `)
    ? problem
    : { ...problem, message: `${name}: ${problem.message}` };
}
