import { expect, test } from '@jest/globals';
import { folderOf, load, manifest, planText } from './support.js';

const MODULE = planText('  parameters: {size: {type: integer, default: 1}}\n  steps: [{name: db, files: [db.yaml]}]');

test.each([
  ['{siez: 2}', /^plan.yaml:6:\d+: spec.steps\[0\].params.siez: "siez" was set but is not declared/],
  ['{size: big}', /^plan.yaml:6:\d+: spec.steps\[0\].params.size: must be of type integer/],
])('the params %s of a module are refused where the caller wrote them', async (params, message) => {
  const folder = folderOf({
    'plan.yaml': planText(`  steps:\n    - {name: store, plan: module.yaml, params: ${params}}`),
    'module.yaml': MODULE,
    'db.yaml': manifest('db'),
  });
  expect((await load(folder, ['plan.yaml'])).problems).toEqual([expect.stringMatching(message)]);
});
