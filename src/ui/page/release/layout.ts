import { graphlib, layout } from '@dagrejs/dagre';

export const NODE = { width: 184, height: 50 };

export interface Layout {
  width: number;
  height: number;
  /** Of each step's upper left corner. */
  places: Map<string, { x: number; y: number }>;
  edges: { from: string; to: string; path: string }[];
}

export type Needs = [step: string, needs: string[]][];

const MARGIN = 16;

export function layOut(steps: Needs): Layout {
  const graph = new graphlib.Graph();
  // The default ranker is much slower on a large graph, and draws a small one more tightly.
  const ranker = steps.length > 100 ? 'tight-tree' : 'network-simplex';
  graph.setGraph({ rankdir: 'LR', nodesep: 12, ranksep: 40, marginx: MARGIN, marginy: MARGIN, ranker });
  for (const [name] of steps) graph.setNode(name, { ...NODE });
  for (const [name, needs] of withoutImplied(steps)) for (const need of needs) graph.setEdge(need, name, {});
  layout(graph);

  const cornerOf = (name: string): { x: number; y: number } => {
    const { x, y } = graph.node(name) as { x: number; y: number };
    return { x: x - NODE.width / 2, y: y - NODE.height / 2 };
  };
  const edges = graph.edges().map(({ v: from, w: to }) => {
    const [start, end] = [cornerOf(from), cornerOf(to)];
    const between = (graph.edge(from, to) as { points: { x: number; y: number }[] }).points.slice(2, -2);
    const points = [
      { x: start.x + NODE.width, y: start.y + NODE.height / 2 },
      ...between,
      { x: end.x, y: end.y + NODE.height / 2 },
    ];
    const curves = points.map(({ x, y }, at) => {
      const last = points[at - 1];
      return last ? `C${(last.x + x) / 2},${last.y} ${(last.x + x) / 2},${y} ${x},${y}` : `M${x},${y}`;
    });
    return { from, to, path: curves.join('') };
  });
  const { width = 0, height = 0 } = graph.graph() as Partial<Layout>;
  return { width, height, places: new Map(steps.map(([name]) => [name, cornerOf(name)])), edges };
}

/** A need that follows from the others would only cross the picture. */
function withoutImplied(steps: Needs): Needs {
  const needsOf = new Map(steps);
  const upstream = new Map<string, Set<string>>();
  const upstreamOf = (name: string): Set<string> => {
    const found = upstream.get(name) ?? new Set(needsOf.get(name)?.flatMap((need) => [need, ...upstreamOf(need)]));
    upstream.set(name, found);
    return found;
  };
  return steps.map(([name, needs]) => [
    name,
    needs.filter((need) => needsOf.has(need) && !needs.some((other) => upstreamOf(other).has(need))),
  ]);
}
