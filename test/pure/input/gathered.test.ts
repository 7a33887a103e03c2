import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { Inputs } from '../../../src/client/inputs.js';
import { abilitiesOf } from '../../../src/client/previews.js';
import { useOwnPrograms } from '../../support/programs.js';
import { folderOf, load, manifest, planText } from './support.js';

beforeAll(useOwnPrograms);

const PARAMETERS = `
  parameters: {env: {default: dev}, tag: {default: v1}, db: {type: object, default: {host: a, port: 1}}}`;
const planOf = (step) => planText(`${PARAMETERS}\n  steps: [{name: tagged, files: [tag.yaml]}, {name: a, ${step}}]`);
const moduleOf = (step) => planText(`  parameters: {one: {}, two: {}}\n  steps: [{name: a, ${step}}]`);
const kustomizationOf = (folder, name) => ({
  [`${folder}/kustomization.yaml`]: 'resources: [conf.yaml]',
  [`${folder}/conf.yaml`]: manifest('conf', `data: {value: '\${params.${name}}', text: '$\${params.tag}'}`),
});
const FILES = {
  'tag.yaml': manifest('tag', "data: {tag: '${params.tag}'}"),
  'dev.yaml': manifest('dev'),
  'dev/Chart.yaml': 'apiVersion: v2\nname: dev\nversion: 1.0.0',
  'dev/templates/conf.yaml': manifest('charted', 'data: {tag: {{ .Values.tag }}}'),
  'values-dev.yaml': 'size: 1',
  'module-dev.yaml': moduleOf('files: [dev.yaml]'),
  'module.yaml': moduleOf('kustomize: inner'),
  'generated/kustomization.yaml': "configMapGenerator: [{name: g, literals: ['env=${params.env}']}]",
  ...kustomizationOf('app', 'env'),
  ...kustomizationOf('db', 'db.host'),
  ...kustomizationOf('inner', 'one'),
};

/** Gathers a Plan with its defaults, as `falsework input` does, and reads the result with other parameters. */
async function later(step) {
  const inputs = new Inputs({ optional: {} }, abilitiesOf({ blueprints: [] }));
  const folder = folderOf({ ...FILES, 'plan.yaml': planOf(step) });
  const { resource } = await inputs.load({ files: [join(folder, 'plan.yaml')] }, {});
  const printed = folderOf({ 'plan.json': resource });
  return {
    amended: (params) => load(printed, ['plan.json'], { params }),
    fresh: (params) => load(folder, ['plan.yaml'], { params }),
  };
}

const TAKEN = /spec\.parameters\.env: had another value when the files were read.*"falsework input"/;
const CHART = "chart: {name: dev, values: {tag: '${params.tag}'}";

test.each([
  ['a kustomization', 'kustomize: app', TAKEN],
  ['a generator', 'kustomize: generated', TAKEN],
  ['the path of a file', "files: ['${params.env}.yaml']", TAKEN],
  ['the name of a chart', "chart: {name: '${params.env}', values: {tag: '${params.tag}'}}", TAKEN],
  ['the path of values', `${CHART}, valuesFiles: ['values-\${params.env}.yaml']}`, TAKEN],
  ['the path of a module', "plan: 'module-${params.env}.yaml', params: {one: a, two: '${params.tag}'}", TAKEN],
  ["a module's kustomization", "plan: module.yaml, params: {one: '${params.env}', two: '${params.tag}'}", TAKEN],
  [
    'the `when` of a step that was left out',
    `files: [dev.yaml], when: 'params.env == "prod" && params.tag != ""'`,
    /steps\[1\]\.when: was false when the files were read/,
  ],
])(
  'a gathered input refuses another value for %s, and takes one for any other parameter',
  async (_what, step, refusal) => {
    const { amended, fresh } = await later(step);
    expect((await amended({ env: 'prod' })).problems).toEqual([expect.stringMatching(refusal)]);
    const { objects, problems } = await amended({ env: 'dev', tag: 'v2' });
    expect({ objects, problems }).toEqual({ objects: (await fresh({ tag: 'v2' })).objects, problems: [] });
  },
);

test('a map counts by its value, however that is given', async () => {
  const { amended } = await later('kustomize: db');
  expect((await amended({ db: '{"port": 1, "host": "a"}', 'db.port': '1' })).problems).toEqual([]);
  expect((await amended({ 'db.host': 'b' })).problems).toEqual([expect.stringContaining('had another value')]);
});

test('a step that was read may be left out later', async () => {
  const { amended } = await later(`files: [dev.yaml], when: "'\${params.env}' == 'dev'"`);
  expect((await amended({ env: 'prod' })).names).toEqual(['tag']);
});

test("a workflow's input with options is not taken for a manifest", async () => {
  const folder = folderOf({ 'input.json': { resource: { kind: 'Rollout' }, options: {} } });
  expect((await load(folder, ['input.json'], { name: 'shop' })).problems).toEqual([
    expect.stringMatching(/^input\.json:.*this is a workflow's input/),
  ]);
});
