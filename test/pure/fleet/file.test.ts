import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { loadFleet } from '../../../src/fleet/load.js';
import { fleetJsonSchema } from '../../../src/fleet/schema.js';
import { parseDocuments } from '../../../src/plan/yaml/index.js';
import { folderOf } from '../input/support.js';

const HEAD = 'apiVersion: falsework.dev/v1\nkind: Fleet\nmetadata: {name: acme}\nspec:\n';

async function problemsOf(spec) {
  const folder = folderOf({ 'fleet.yaml': HEAD + spec, 'plan.yaml': '', '.git/HEAD': '' });
  const error = await loadFleet(join(folder, 'fleet.yaml')).then(
    () => ({ problems: [] }),
    (thrown) => thrown,
  );
  return error.problems.map(({ line, message }) => `${line}: ${message.replace(`${folder}/`, '')}`);
}

test('a bad file gets every problem at once, each with its line', async () => {
  expect(
    await problemsOf(`  targets:
    - {name: dev, namespace: a}
    - {name: eu, namespace: a, options: {dryRun: true}}
    - {name: eu, namespace: c, contxt: eu}
  environments:
    - {name: dev, targets: [dev], bake: soon, from: prod}
    - {name: prod, from: dev, targets: [eu, dve]}
    - {name: late, from: nowhere, approval: true, waves: [{name: all, selector: {tier: none}}]}
  releases:
    - {name: cart, source: missing.yaml, environments: {prd: {}}}
    - {name: both, source: plan.yaml, kustomize: .}
    - {name: far, source: /etc/hostname}
`),
  ).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^7: .*whole Rollout/),
      expect.stringMatching(/^7: targets "dev" and "eu" have the same namespace/),
      '8: another target is named "eu"',
      expect.stringMatching(/^8: unknown field.*"context"/),
      expect.stringMatching(/^10: must be a duration/),
      '10: these are promoted from each other: dev ← prod ← dev',
      expect.stringMatching(/^11: no target is named "dve"/),
      '12: no environment is named "nowhere"',
      '12: belongs in one of the waves',
      '12: no target has these labels',
      '14: missing.yaml does not exist',
      expect.stringMatching(/^14: no environment is named "prd".*"prod"/),
      '15: give it one of source, chart and kustomize',
      '16: /etc/hostname leaves the repository',
    ]),
  );
});

test('an entry that lacks what it needs hides no other problem', async () => {
  expect(
    await problemsOf(`  targets: [{name: dev}, {namespace: a}]
  environments:
    - {name: dev, targets: [dev], from: nowhere}
  releases:
    - {name: Cart, source: plan.yaml}
    - {name: web, source: missing.yaml}
`),
  ).toEqual([
    '5: is required',
    '7: no environment is named "nowhere"',
    expect.stringMatching(/^9: must be up to 63/),
    '10: missing.yaml does not exist',
  ]);
});

test('its limits are refused', async () => {
  const list = (length, more) =>
    JSON.stringify(Array.from({ length }, (_, at) => ({ name: `n${at}`, namespace: `n${at}`, ...more })));
  const fleet = (targets, releases) =>
    `  targets: ${list(targets)}\n  environments: [{name: dev, selector: {}}]\n  releases: ${list(releases, { namespace: undefined, source: 'plan.yaml' })}`;
  expect(await problemsOf(fleet(2001, 1))).toEqual(['5: a Fleet may have 2000 targets, and this has 2001']);
  expect(await problemsOf(fleet(1001, 1))).toEqual(['6: an environment may have 1000 targets, and this has 1001']);
  expect(await problemsOf(fleet(1, 1001))).toEqual(['7: a Fleet may have 1000 releases, and this has 1001']);
  expect(await problemsOf(fleet(1000, 1000))).toEqual([expect.stringContaining('may come to 20000, and not 1000000')]);
  expect(await problemsOf(fleet(1000, 20))).toEqual([]);
});

test('an environment of the largest size can be promoted from another', async () => {
  const targets = Array.from({ length: 1001 }, (_, at) => ({
    name: `n${at}`,
    namespace: `n${at}`,
    labels: { tier: at ? 'prod' : 'dev' },
  }));
  const environments = '[{name: dev, selector: {tier: dev}}, {name: prod, from: dev, selector: {tier: prod}}]';
  expect(
    await problemsOf(`  targets: ${JSON.stringify(targets)}\n  environments: ${environments}\n  releases: []`),
  ).toEqual([]);
});

test('the example fits the JSON Schema', () => {
  const schema = fleetJsonSchema();
  expect(
    z.fromJSONSchema(schema).safeParse(parseDocuments(readFileSync('examples/fleet/fleet.yaml'))[0].value).error,
  ).toBeUndefined();
});
