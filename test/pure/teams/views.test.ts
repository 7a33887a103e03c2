import { expect, test } from '@jest/globals';
import { markdownOf } from '../../../src/cli/view/diff.js';
import { describeFields } from '../../../src/engine/decide/preview.js';
import { spelledAs } from '../../../src/engine/model/fields.js';
import { maskOf } from '../../../src/engine/model/mask.js';
import { detailsOf, titleOf } from '../../../src/workflows/details.js';
import { configMap } from '../../support/objects.js';

const progress = {
  release: { name: 'app', namespace: 'shop' },
  revision: 5,
  phase: 'running',
  steps: [],
  warnings: [],
};
const story = { verb: 'deploy', waits: new Map(), approvals: new Map() };
const stepIn = (name, state, reason?) => ({ name, state, reason, needs: [], summary: '' });

test.each([
  [{}, {}, 'Deploy of shop/app, revision 5'],
  [{ rollbackTo: 2 }, { verb: 'rollback' }, 'Rollback of shop/app to revision 2, as revision 5'],
  [{}, { verb: 'destroy', isDryRun: true }, 'Dry run of a destroy of shop/app'],
])('a title says what the run is', (more, told, title) => {
  expect(titleOf({ ...progress, ...more }, { ...story, ...told })).toBe(title);
});

test('the details show a waiting step among hundreds, and how to answer it', () => {
  const steps = [
    ...Array.from({ length: 300 }, (_, at) => stepIn(`s${at}`, 'running')),
    stepIn('last', 'approval', 'Well?'),
  ];
  const details = detailsOf({ ...progress, steps }, story);
  expect(details).toContain('- `last` **waiting for approval**');
  expect(details).toContain('{"step":"last","revision":5,"by":"your name"}');
  expect(details).toContain('and 241 more');
});

test("the details of a failed run say so, and others' text in them stays text", () => {
  const steps = [stepIn('web', 'failed', '`![x](http://example.com)`'), stepIn('(helpers)', 'ready')];
  const details = detailsOf(
    { ...progress, phase: 'done', steps },
    { ...story, outcome: 'failed', error: '```\n# heading' },
  );
  expect(details).toContain('revision 5: failed**');
  expect(details).toContain('````\n```\n# heading\n````');
  expect(details).toContain('because `` `![x](http://example.com)` ``');
  expect(details).toContain('`(helpers)` **deleted**');
});

test('changed fields show short values, and never a secret', () => {
  const mask = maskOf(['old-password', 'new-password']);
  const before = configMap('a', { size: '1', url: 'db://old-password', gone: 'x', long: 'a' });
  const after = configMap('a', { size: '2', url: 'db://new-password', 'new-password': 'y', long: 'b'.repeat(100) });
  expect(describeFields(before, after, mask)).toEqual([
    'data.gone: "x" → nothing',
    'data.long: changed',
    'data["***"]: nothing → "y"',
    'data.size: "1" → "2"',
    'data.url: changed',
  ]);
  const secretOf = (pin) => ({ ...configMap('a', { pin }), kind: 'Secret' });
  expect(describeFields(secretOf('MQ=='), secretOf('Mg=='), mask)).toEqual(['data.pin: changed']);
});

test('what the server has only respelt is no difference', () => {
  const live = {
    resources: { cpu: '500m', memory: '1Gi', storage: '2Gi' },
    data: { a: '1000m' },
    env: [{ name: 'A' }],
  };
  const manifest = {
    resources: { cpu: 0.5, memory: '1024Mi', storage: '3Gi' },
    data: { a: '1' },
    env: [{ name: 'A', value: '' }],
  };
  expect(spelledAs(live, manifest)).toEqual({
    ...manifest,
    resources: { ...manifest.resources, storage: '2Gi' },
    data: live.data,
  });
});

test('Markdown fits a pull request, says what it left out, and lets no diff end its block', () => {
  const change = (object, diff) => ({ action: 'update', object, diff });
  const changes = [
    change('ConfigMap shop/huge', '+x\n'.repeat(30_000)),
    change('ConfigMap shop/readme', ' ```\n+@everyone\n'),
  ];
  const markdown = markdownOf({ steps: [{ name: 'a', needs: [], changes }], problems: [], warnings: [] }, 'plan.yaml');
  expect(markdown.length).toBeLessThan(65_536);
  expect(markdown).toContain('- **update** `ConfigMap shop/huge` in `a`');
  expect(markdown).toContain('  ````diff\n   ```\n  +@everyone\n  ````');
  expect(markdown).toContain('Left out for length: 1 diff.');
});
