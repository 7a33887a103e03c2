import { expect, test } from '@jest/globals';
import { drawTimeline } from '../../../src/cli/view/timeline.js';
import { criticalPath } from '../../../src/protocol/progress.js';

const ran = (name, from, to, ...needs) => ({
  name,
  needs,
  summary: name,
  state: 'ready',
  startedAt: from * 1000,
  endedAt: to * 1000,
});
const steps = [
  ran('sync', 0, 1),
  ran('format', 1, 8, 'sync'),
  ran('mds', 1, 3, 'sync'),
  { name: 'config', needs: ['format'], summary: 'config', state: 'unchanged' },
  ran('server', 8, 9, 'config', 'mds'),
  ran('(helpers)', 9, 10),
];

test('the critical path follows what held each step up, through steps that were unchanged', () => {
  expect([...criticalPath(steps)].sort()).toEqual(['(helpers)', 'format', 'server', 'sync']);
});

test('the timeline draws each step where it ran', () => {
  expect(drawTimeline({ steps, startedAt: 0 }).join('\n')).toBe(`
  sync       1s  ███                             sync
  format     7s     █████████████████████        format
  mds        2s     ░░░░░░                       mds
  server     1s                          ███     server
  (helpers)  1s                             ███  (helpers)
  10s in all; █ is the critical path
`);
});
