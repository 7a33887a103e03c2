import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { dependantsOf, depthsOf, findCycle, inDependencyOrder, upstreamOf } from '../../../src/plan/graph.js';

const graph = (needs) => Object.entries(needs).map(([name, list]) => ({ name, needs: [...list] }));
const diamond = graph({ d: 'bca', c: 'b', b: 'a', a: '', e: '' });

test('a node lies one deeper than its deepest need', () => {
  expect(Object.fromEntries(depthsOf(diamond))).toEqual({ a: 0, e: 0, b: 1, c: 2, d: 3 });
});

test('dependants are direct, and upstream is transitive', () => {
  expect(dependantsOf(diamond).get('a')).toEqual(['d', 'b']);
  expect([...upstreamOf(diamond, 'c')]).toEqual(['b', 'a']);
});

test('a cycle is given without the nodes that only lead to it', () => {
  expect(findCycle(graph({ a: 'b', b: 'c', c: 'b' }))).toEqual(['b', 'c', 'b']);
});

test('any graph has either a true cycle or a true order', () => {
  const needs = fc.stringMatching(/^[a-f]{0,2}$/);
  const outcomes = new Set();
  const graphs = fc.record({ a: fc.constant(''), b: fc.constant(''), c: needs, d: needs, e: needs, f: needs });
  const property = fc.property(graphs, (table) => {
    const cycle = findCycle(graph(table));
    outcomes.add(Boolean(cycle));
    if (cycle) {
      expect(cycle.at(-1)).toBe(cycle[0]);
      cycle.slice(1).forEach((name, index) => expect(table[cycle[index]]).toContain(name));
      return;
    }
    const order = inDependencyOrder(graph(table)).map(({ name }) => name);
    order.forEach((name, index) => expect(order.slice(0, index)).toEqual(expect.arrayContaining([...table[name]])));
  });
  fc.assert(property, { seed: 1 });
  expect(outcomes.size).toBe(2);
});
