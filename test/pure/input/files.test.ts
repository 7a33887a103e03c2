import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { loadInput } from '../../../src/input/load.js';
import { readParams } from '../../../src/input/values.js';
import { isPlan } from '../../../src/plan/compile.js';
import { MAX_BYTES, MAX_OBJECTS } from '../../../src/plan/limits.js';
import { folderOf, load, manifest, planText } from './support.js';

const plain = (files, paths = ['.']) => load(folderOf(files), paths, { name: 'shop' });
const planned = (spec, files = {}, options = {}) =>
  load(folderOf({ 'plan.yaml': planText(spec), ...files }), ['plan.yaml'], options);
const pipe = (chunks) => jest.spyOn(process, 'stdin', 'get').mockReturnValue(Readable.from(chunks));
const object = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });

afterEach(() => void jest.restoreAllMocks());

describe('plain manifests', () => {
  test('become one step of a release that --name names', async () => {
    const { plan } = await plain({ 'a.yaml': manifest('a') });
    expect(plan.metadata).toEqual({ name: 'shop', namespace: 'default' });
    expect(plan.spec.steps).toEqual([{ name: 'manifests', needs: [], objects: [object('a')] }]);
  });

  test('need a name, and a valid one', async () => {
    const folder = folderOf({ 'a.yaml': manifest('a') });
    expect((await load(folder, ['a.yaml'])).problems).toEqual([expect.stringMatching(/^a.yaml:1:1: .* with --name$/)]);
    expect((await load(folder, ['a.yaml'], { name: 'My Shop' })).problems[0]).toMatch(`release's name "My Shop" must`);
  });

  test('are found in folders at any depth, in order, and other files are passed over', async () => {
    const folder = folderOf({
      'c.json': object('c'),
      'a.YML': manifest('a'),
      'b/deep.yaml': manifest('b'),
      'README.md': '# Shop',
      '.github/ci.yaml': 'on: push',
      '._a.yaml': Buffer.from([0, 5, 22, 7]),
    });
    symlinkSync(folder, join(folder, 'b/loop'));
    expect((await load(folder, ['.'], { name: 'shop' })).names).toEqual(['a', 'b', 'c']);
  });

  test('may come from standard input, cut anywhere', async () => {
    pipe([...Buffer.from(manifest('a', 'data: {k: é}'))].map((byte) => Buffer.of(byte)));
    expect((await plain({ 'b.yaml': manifest('b') }, ['-', 'b.yaml'])).objects).toEqual([
      { ...object('a'), data: { k: 'é' } },
      object('b'),
    ]);
  });

  test('are refused if standard input is empty, since the program before the pipe has likely failed', async () => {
    pipe([]);
    expect((await plain({ 'b.yaml': manifest('b') }, ['-', 'b.yaml'])).problems).toEqual(['<stdin>: has no objects']);
  });

  test('are taken out of Lists', async () => {
    const bindings = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'RoleBindingList' };
    const allowList = { apiVersion: 'example.com/v1', kind: 'AllowList', metadata: { name: 'd' } };
    const items = [
      { apiVersion: 'v1', kind: 'ConfigMapList', items: [object('a'), object('b')] },
      { ...bindings, items: [{ metadata: { name: 'c' } }] },
      { ...bindings, items: null },
      allowList,
    ];
    expect((await plain({ 'a.json': { apiVersion: 'v1', kind: 'List', items } })).objects).toEqual([
      object('a'),
      object('b'),
      { ...bindings, kind: 'RoleBinding', metadata: { name: 'c' } },
      allowList,
    ]);
  });

  test.each([
    [{}, ['a.yaml'], 'cannot read a.yaml: no such file or directory'],
    [{ 'a.yaml': '# soon' }, ['a.yaml'], 'there are no objects in a.yaml'],
    [{ 'a/notes.txt': '' }, ['a'], 'a has no objects in any .yaml, .yml or .json file'],
    [{ 'a/Chart.yaml': 'name: a' }, ['a'], 'a: is a Helm chart; name it in the "chart" field of a step'],
    [{ 'a.yaml': `${manifest('a')}---\njust text` }, ['a.yaml'], 'a.yaml:6:1: must be a mapping, not a string'],
    [{ 'a.yaml': manifest('a').replace('kind', 'Kind') }, ['a.yaml'], 'a.yaml:1:1: kind: is required'],
    [
      { 'a.yaml': manifest('a', '  labels:\n    v: 1.0') },
      ['a.yaml'],
      'a.yaml:6:5: metadata.labels.v: must be a string',
    ],
    [{ 'a.yaml': manifest('a'), 'b.yaml': `\n${manifest('a')}` }, ['.'], 'b.yaml:2:1: ConfigMap a appears twice'],
    [{ 'a.yaml': manifest('a'), 'b.yaml': planText('  steps: []') }, ['.'], 'together with the Plan at b.yaml:1'],
  ])('%j is refused', async (files, paths, message) => {
    expect((await plain(files, paths)).problems).toEqual([expect.stringContaining(message)]);
  });

  test('are held to the limits as a whole, and a file too large is not even read', async () => {
    const half = { apiVersion: 'v1', kind: 'List', items: Array(MAX_OBJECTS / 2 + 1).fill({}) };
    expect((await plain({ 'a.json': half, 'b.json': half })).problems[0]).toMatch(/^b.json:.*more objects than/);
    const folder = folderOf({ 'a.yaml': manifest('a'), 'b.yaml': '' });
    truncateSync(join(folder, 'b.yaml'), MAX_BYTES);
    expect((await load(folder, ['.'], { name: 'shop' })).problems[0]).toMatch('b.yaml: the input is larger than');
  });
});

describe('a Plan', () => {
  test("takes its steps' files from beside itself, and fills in parameters in their names and content", async () => {
    const spec = `  parameters: {tier: {}}\n  steps: [{name: a, files: ['\${params.tier}/'], objects: [${JSON.stringify(object('inline'))}]}]`;
    const { names } = await planned(
      spec,
      { 'live/a.yaml': manifest('a-${params.tier}') },
      { params: { tier: 'live' } },
    );
    expect(names).toEqual(['inline', 'a-live']);
  });

  test('may name the folder that it lies in', async () => {
    expect((await planned('  steps: [{name: a, files: [.]}]', { 'a.yaml': manifest('a') })).names).toEqual(['a']);
  });

  test.each([
    [{}, { name: 'shop', namespace: 'default' }],
    [{ defaultNamespace: 'mine' }, { name: 'shop', namespace: 'mine' }],
    [
      { name: 'copy', namespace: 'test', defaultNamespace: 'mine' },
      { name: 'copy', namespace: 'test' },
    ],
  ])('with %j is the release %j', async (options, release) => {
    expect((await planned('  steps: [{name: a, approval: true}]', {}, options)).plan.metadata).toEqual(release);
  });

  test('has each problem traced to the file and line where it was written', async () => {
    const spec = '  steps:\n    - name: a\n      files: [a.yaml]\n      timout: 1m\n      needs: [b]';
    expect((await planned(spec, { 'a.yaml': manifest('a', '  labels: {on: on}') })).problems.sort()).toEqual([
      'a.yaml:5:12: metadata.labels.true: must be a string, not a boolean; put it in quotes',
      'plan.yaml:8:7: spec.steps[0].timout: unknown field; did you mean "timeout"?',
      'plan.yaml:9:15: spec.steps[0].needs[0]: no step is named "b"',
    ]);
  });

  test.each([
    ['files: [absent.yaml]', 'plan.yaml:5:29: spec.steps[0].files[0]: cannot read absent.yaml'],
    ['files: [empty.yaml]', 'empty.yaml: is empty'],
    ['files: [.]', 'empty.yaml: is empty'],
    ['files: [comment.yaml]', 'the Plan has no steps that are not empty'],
    ['files: a.yaml', 'files: must be a list, not a string'],
    ["files: ['https://example.com/a.yaml']", 'a URL cannot be read'],
    ['kustomize: base', 'kustomize: base is not a folder with a kustomization.yaml'],
    ['chart: {name: ./web}', 'chart.name: there is no chart at web'],
    ['chart: {name: web, value: {}}', 'chart.value: unknown field; did you mean "values"?'],
    ['chart: {name: web, repository: x, version: 1.10}', 'chart.version: must be a string, not a number'],
  ])('with %s is refused', async (field, message) => {
    const { problems } = await planned(`  steps: [{name: a, ${field}}]`, {
      'empty.yaml': '\uFEFF\r\n',
      'comment.yaml': '# none',
    });
    expect(problems).toEqual([expect.stringContaining(message)]);
  });

  test('may be given as text or as a value, with a folder for its files', async () => {
    const baseDir = folderOf({ 'a.yaml': manifest('a') });
    const fromText = await loadInput(
      { resource: planText('  steps: [{name: a, files: [a.yaml]}]'), baseDir },
      { isResource: isPlan },
    );
    expect(fromText.resource.spec).toEqual({ steps: [{ name: 'a', objects: [object('a')] }] });
    expect((await loadInput({ resource: fromText.resource }, { isResource: isPlan })).resource).toEqual(
      fromText.resource,
    );
  });
});

describe('parameters from flags', () => {
  test('later files win, and --set wins over them and stays text', async () => {
    const folder = folderOf({ 'a.yaml': 'a: 1\nb: 1\nc: 1', 'b.yaml': 'b: 2\nc: 2' });
    const values = ['a.yaml', 'b.yaml'].map((file) => join(folder, file));
    expect(await readParams({ values, set: ['c=1.10', 'd=x=y,z'] })).toEqual({ a: 1, b: 2, c: '1.10', d: 'x=y,z' });
  });

  test.each(['!hunter2', '!hunter2 more'])('the value %s is refused, and not repeated', async (word) => {
    const values = [join(folderOf({ 'a.yaml': `pw: ${word}` }), 'a.yaml')];
    await expect(readParams({ values, set: [] })).rejects.toThrow(/a.yaml:1:5: (?!.*hunter2).*starts with "!"/);
  });

  test('a SOPS file is refused where there is no sops', async () => {
    const folder = folderOf({ 'a.yaml': 'pw: ENC[]\nsops: {mac: "ENC[]"}' });
    const path = jest.replaceProperty(process, 'env', { PATH: folder });
    const reading = readParams({ values: [join(folder, 'a.yaml')], set: [] }).finally(() => path.restore());
    await expect(reading).rejects.toThrow(/a.yaml: is encrypted with SOPS.*needs sops, which is not on PATH/);
  });

  test('a --set without a name is refused, and not repeated', async () => {
    await expect(readParams({ values: [], set: ['hunter2'] })).rejects.toThrow(/^--set takes NAME=VALUE(?!.*hunter2)/);
  });
});
