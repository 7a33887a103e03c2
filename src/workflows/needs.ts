import type { GraphNode } from '../plan/graph.js';

/** Lets each step wait for the steps that it needs, with one promise. Give it the steps in dependency order. */
export class Needs {
  /** For each step, a callback from every step that needs it. */
  private readonly dependants = new Map<string, (() => void)[]>();

  /** Resolves when all that the step needs has ended. Needs that name no known step are ignored. */
  of(step: GraphNode): Promise<void> {
    const awaited = step.needs.map((need) => this.dependants.get(need)).filter((callbacks) => callbacks !== undefined);
    let unmet = awaited.length;
    return new Promise((resolve) => {
      const onEnd = (): void => {
        if (--unmet === 0) resolve();
      };
      for (const callbacks of awaited) callbacks.push(onEnd);
      if (unmet === 0) resolve();
    });
  }

  /** Notes that the step ends when `end` resolves, and returns `end`. */
  endsWith(step: GraphNode, end: Promise<void>): Promise<void> {
    const callbacks: (() => void)[] = [];
    this.dependants.set(step.name, callbacks);
    void end.then(() => {
      for (const onEnd of callbacks) onEnd();
    });
    return end;
  }
}
