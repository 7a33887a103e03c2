export interface GraphNode {
  name: string;
  needs: readonly string[];
}

/**
 * Each node's depth: 0 if it needs nothing, else one more than its deepest need.
 * Nodes on or behind a cycle get none, and needs that name no node are ignored.
 */
export function depthsOf(nodes: readonly GraphNode[]): Map<string, number> {
  const names = new Set(nodes.map((node) => node.name));
  const dependants = dependantsOf(nodes);
  const unmet = new Map(nodes.map((node) => [node.name, new Set(node.needs.filter((need) => names.has(need)))]));
  const depths = new Map([...unmet].filter(([, needs]) => needs.size === 0).map(([name]) => [name, 0]));
  // A Map's iterator also visits what is added on the way, which makes this a breadth-first walk.
  for (const [name, depth] of depths) {
    for (const dependant of dependants.get(name) ?? []) {
      const needs = unmet.get(dependant);
      if (needs?.delete(name) && needs.size === 0) depths.set(dependant, depth + 1);
    }
  }
  return depths;
}

export function dependantsOf(nodes: readonly GraphNode[]): Map<string, string[]> {
  const dependants = new Map(nodes.map((node) => [node.name, [] as string[]]));
  for (const node of nodes) for (const need of node.needs) dependants.get(need)?.push(node.name);
  return dependants;
}

/** The nodes of an acyclic graph, each after all that it needs. */
export function inDependencyOrder<Node extends GraphNode>(nodes: readonly Node[]): Node[] {
  const depths = depthsOf(nodes);
  return nodes.toSorted((a, b) => (depths.get(a.name) ?? 0) - (depths.get(b.name) ?? 0));
}

/** One cycle as a path that ends where it starts, if the graph has any. */
export function findCycle(nodes: readonly GraphNode[]): string[] | undefined {
  const depths = depthsOf(nodes);
  const blocked = new Map(nodes.filter((node) => !depths.has(node.name)).map((node) => [node.name, node]));
  const path: string[] = [];
  let [name] = blocked.keys();
  while (name !== undefined && !path.includes(name)) {
    path.push(name);
    name = blocked.get(name)?.needs.find((need) => blocked.has(need));
  }
  return name === undefined ? undefined : [...path.slice(path.indexOf(name)), name];
}

/** Everything that a node needs, directly or through others. */
export function upstreamOf(nodes: readonly GraphNode[], name: string): Set<string> {
  const needs = new Map(nodes.map((node) => [node.name, node.needs]));
  const upstream = new Set(needs.get(name));
  for (const need of upstream) for (const next of needs.get(need) ?? []) upstream.add(next);
  return upstream;
}

/** Leaves some nodes out. Those that needed one inherit its needs. */
export function without<Node extends GraphNode>(nodes: Node[], isLeftOut: (node: Node) => boolean): Node[] {
  const leftOut = new Map(nodes.filter(isLeftOut).map(({ name, needs }) => [name, needs]));
  return nodes
    .filter(({ name }) => !leftOut.has(name))
    .map((node) => {
      if (!node.needs.some((need) => leftOut.has(need))) return node;
      const needs = new Set(node.needs);
      for (const need of needs) for (const inherited of leftOut.get(need) ?? []) needs.add(inherited);
      return { ...node, needs: [...needs].filter((need) => !leftOut.has(need)) };
    });
}

/** Replaces each node by its phases. The first ones get its needs, and whoever needed it needs the last ones. */
export function flattened<Phase extends GraphNode>(nodes: readonly (GraphNode & { phases: Phase[] })[]): Phase[] {
  const lastOf = (phases: Phase[]): string[] =>
    phases.map(({ name }) => name).filter((name) => !phases.some(({ needs }) => needs.includes(name)));
  const ends = new Map(nodes.map(({ name, phases }) => [name, lastOf(phases)]));
  return nodes.flatMap((node) => {
    const needs = node.needs.flatMap((need) => ends.get(need) ?? need);
    return node.phases.map((phase) => (phase.needs.length > 0 ? phase : { ...phase, needs }));
  });
}
