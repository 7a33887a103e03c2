import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { builtInBlueprints } from '../../../src/blueprints/index.js';
import { blueprintFor } from '../../../src/plan/compile.js';
import { compile, definition, example, examples, nodes } from './support.js';

const cluster = [...nodes, ...examples('node-pools/pools.yaml'), definition('ingressroutes.traefik.containo.us')];
const cases = [
  ['curve/block.yaml', (spec) => (spec.cleanupConfirm = 'Confirm')],
  ['curve/file.yaml', (spec) => (spec.monitor = { enable: true })],
  ['submarine/submarine.yaml', undefined],
  ['submarine/submarine.yaml', (spec) => (spec.virtualservice = {})],
  ['submarine/submarine.yaml', (spec) => (spec.version = '0.8.0')],
  ['doris/cluster.yaml', (spec) => (spec.adminUser = { password: 'p' })],
  ['node-pools/daemon.yaml', undefined],
  ['operator-fleet/stackrox.yaml', undefined],
];

/** As the API server returns a custom resource. */
const sortKeys = (data) =>
  JSON.parse(JSON.stringify(data), (_, value) =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort())
      : value,
  );

test.each(cases)('%s: the blueprint declares every kind that it creates', (path, edit) => {
  const resource = example(path, edit);
  const kinds = compile(resource, cluster).objects.map(({ apiVersion, kind }) => ({ apiVersion, kind }));
  expect(blueprintFor(resource, builtInBlueprints).creates).toEqual(expect.arrayContaining(kinds));
});

test.each(cases)('%s: the blueprint declares what it waits for and what it grants', (path, edit) => {
  const resource = example(path, edit);
  const { reads = [], grants = [] } = blueprintFor(resource, builtInBlueprints);
  const { steps, objects } = compile(resource, cluster);
  const permissions = (rules) =>
    rules.flatMap(({ apiGroups, resources, verbs }) =>
      resources.flatMap((each) => verbs.map((verb) => `${verb} ${apiGroups} ${each}`)),
    );
  const awaited = steps.flatMap(({ waitFor = [] }) => waitFor.map(({ kind }) => kind));
  const granted = permissions(objects.flatMap(({ kind, rules }) => (kind === 'Role' ? rules : [])));
  expect([...reads.map(({ kind }) => kind), ...permissions(grants)]).toEqual(
    expect.arrayContaining([...awaited, ...granted]),
  );
});

test.each(cases)('%s: the Plan does not depend on the order of keys or of facts', (path, edit) => {
  const written = compile(example(path, edit), cluster);
  const stored = compile(sortKeys(example(path, edit)), cluster.toReversed());
  expect([stored.steps, stored.fixed]).toEqual([written.steps, written.fixed]);
});

test.each(cases)('%s: no pod goes round the scheduler, which alone waits for a host port to be free', (path, edit) => {
  expect(JSON.stringify(compile(example(path, edit), cluster).objects)).not.toContain('"nodeName":');
});

test("the manual shows the example of a user's own blueprint, which is under 50 lines", () => {
  const read = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');
  const source = read('examples/blueprint/web-app.mjs');
  expect(source.split('\n').length).toBeLessThan(50);
  expect(read('docs/blueprints.md')).toContain(source);
});
