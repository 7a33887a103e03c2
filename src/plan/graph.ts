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
