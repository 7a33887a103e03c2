import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { checkHelm } from '../../../src/helm/program.js';
import { flattened } from '../../../src/plan/graph.js';
import { sequencesFor } from '../../../src/plan/phases.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { folderOf, load, manifest, planText } from './support.js';

beforeAll(useOwnPrograms);

const planned = (spec, files, params = {}) =>
  load(folderOf({ 'plan.yaml': planText(spec), ...files }), ['plan.yaml'], { params });

describe('a kustomization', () => {
  const files = { 'app/kustomization.yaml': 'namePrefix: live-\nresources: [a.yaml]', 'app/a.yaml': manifest('a') };

  test('is rendered, whether a step names it or a folder holds it', async () => {
    expect((await planned('  steps: [{name: a, kustomize: app}]', files)).names).toEqual(['live-a']);
    expect((await load(folderOf(files), ['.'], { name: 'shop' })).names).toEqual(['live-a']);
  });

  test("that fails is refused in kubectl's words", async () => {
    const { problems } = await planned('  steps: [{name: a, kustomize: app}]', { ...files, 'app/a.yaml': 'a: [' });
    expect(problems).toEqual([expect.stringMatching(/^app\/kustomization.yaml: kubectl failed: .*a\.yaml/s)]);
  });
});

describe('a chart', () => {
  const showing = chartOf({
    'values.yaml': 'a: chart\nb: chart\nc: chart',
    'templates/a.yaml': manifest('{{ .Release.Name }}.{{ .Release.Namespace }}', 'data: {{ toJson .Values }}'),
  });
  const hook = (name, events) =>
    `apiVersion: batch/v1\nkind: Job\nmetadata: {name: ${name}, annotations: {helm.sh/hook: "${events}"}}`;

  test("gets the step's own large whole numbers as integers, and a values file's as Helm does", async () => {
    const chart = chartOf({
      'templates/a.yaml': manifest('a', 'data: {a: "{{ .Values.a }} {{ index .Values.b "c.d" }} {{ .Values.file }}"}'),
    });
    const spec =
      '  steps: [{name: web, chart: {name: chart, valuesFiles: [v.yaml], values: {a: 4200017, b: {c.d: [x, 1000000]}}}}]';
    const { objects } = await planned(spec, { ...chart, 'v.yaml': 'file: 4200017' });
    expect(objects[0].data.a).toBe('4200017 [x 1000000] 4.200017e+06');
  });

  test('is not given the text "false" by a parameter without a type', async () => {
    const problemsWith = async (declared) => {
      const spec = `  parameters: {wipe: ${declared}}\n  steps: [{name: web, chart: {name: chart, values: {a: "\${params.wipe}"}}}]`;
      return (await planned(spec, showing, { wipe: 'false' })).problems;
    };
    expect(await problemsWith('{}')).toEqual([expect.stringContaining('which a chart takes for true')]);
    expect(await problemsWith('{type: string}')).toEqual([]);
  });

  test('gets its values from files and then from the step, with parameters filled in once', async () => {
    const spec = `
  parameters: {tag: {}}
  steps:
    - name: web
      namespace: front
      chart: {name: chart, valuesFiles: [live.yaml], values: {c: "step \${params.tag}"}}`;
    const tag = 'on,${params.tag}={{ x }}';
    const { objects } = await planned(spec, { ...showing, 'live.yaml': 'b: ${params.tag}\nc: file' }, { tag });
    expect(objects).toMatchObject([
      { metadata: { name: 'web.front' }, data: { a: 'chart', b: tag, c: `step ${tag}` } },
    ]);
  });

  test('is one step with phases, which takes its place in the graph', async () => {
    const spec = `
  steps:
    - {name: first, approval: true}
    - {name: web, needs: [first], approval: true, timeout: 3m, chart: {name: chart}}
    - {name: last, needs: [web], approval: true}`;
    const { plan, warnings } = await planned(spec, {
      ...showing,
      'chart/crds/a.yaml': manifest('definition'),
      'chart/templates/hooks.yaml': ['pre-install', 'post-install', 'pre-delete', 'test']
        .map((event) => hook(event, event))
        .join('\n---\n'),
    });
    const graphOf = (occasion) =>
      flattened(sequencesFor(occasion, plan.spec.steps)).map(({ name, needs, timeout }) => [name, ...needs, timeout]);
    expect(plan.spec.steps.map(({ name, approval }) => [name, approval])).toEqual([
      ['first', true],
      ['web', true],
      ['last', true],
    ]);
    expect(graphOf('deploy')).toEqual([
      ['first', undefined],
      ['web.crds', 'first', '3m'],
      ['web.pre-install.1', 'web.crds', '3m'],
      ['web', 'web.pre-install.1', '3m'],
      ['web.post-install.1', 'web', '3m'],
      ['last', 'web.post-install.1', undefined],
    ]);
    expect([graphOf('destroy'), graphOf('test')]).toEqual([[['web.pre-delete.1', '3m']], [['web.test.1', '3m']]]);
    expect(warnings).toEqual([]);
  });

  test("that fails is refused in Helm's words, without a secret parameter's value", async () => {
    const spec = `  parameters: {key: {secret: true}}\n  steps: [{name: web, chart: {name: chart, values: {key: '\${params.key}'}}}]`;
    const files = chartOf({ 'templates/a.yaml': '{{ fail (print .Values.key " is too short") }}' });
    expect((await planned(spec, files, { key: 'hunter2' })).problems).toEqual([
      expect.stringMatching(/^plan.yaml:6:\d+: spec.steps\[0\].chart: helm failed: .*a.yaml.*\*\*\* is too short$/),
    ]);
  });

  test('takes a CRD that its subcharts share from the one nearest to it', async () => {
    const copy = (from) => manifest('shared', `data: {from: ${from}}`);
    const subchart = (name) => ({
      [`charts/${name}/Chart.yaml`]: `{apiVersion: v2, name: ${name}, version: 1.0.0}`,
      [`charts/${name}/crds/a.yaml`]: copy(name),
    });
    const files = chartOf({ ...subchart('left'), ...subchart('right'), 'crds/a.yaml': copy('parent') });
    expect((await planned('  steps: [{name: web, chart: {name: chart}}]', files)).objects).toMatchObject([
      { data: { from: 'parent' } },
    ]);
  });

  test('is refused by a Helm that is too old, which is named', async () => {
    const folder = folderOf({ helm: '#!/bin/sh\necho v3.9.0+g7ceeda6' });
    chmodSync(join(folder, 'helm'), 0o755);
    await expect(checkHelm(join(folder, 'helm'))).rejects.toThrow(
      `needs Helm 3.13 or later, and ${folder}/helm is v3.9.0`,
    );
  });

  test('that renders nothing is refused', async () => {
    const { problems } = await planned(
      '  steps: [{name: web, chart: {name: chart}}]',
      chartOf({ 'templates/a.yaml': '' }),
    );
    expect(problems).toEqual([expect.stringContaining('the Plan has no steps that are not empty')]);
  });

  test('may come from a repository or an OCI registry, by version', async () => {
    const folder = folderOf(showing);
    const helm = (...args) => execFileSync('helm', args, { cwd: folder, env: process.env });
    helm('package', 'chart');
    helm('repo', 'index', '.');
    const routes = {
      '/index.yaml': { body: readFileSync(join(folder, 'index.yaml')) },
      '/web-1.2.3.tgz': { body: readFileSync(join(folder, 'web-1.2.3.tgz')) },
      ...registryRoutes(readFileSync(join(folder, 'web-1.2.3.tgz'))),
    };
    const server = createServer(({ url }, response) => {
      const { body = '', headers } = routes[url] ?? {};
      response.writeHead(body ? 200 : 404, { ...headers, 'content-length': body.length }).end(body);
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const host = `127.0.0.1:${server.address().port}`;
    try {
      const spec = `
  steps:
    - {name: a, chart: {name: web, repository: 'http://${host}', version: 1.2.3}}
    - {name: b, chart: {name: 'oci://${host}/charts/web', version: 1.2.3}}`;
      expect(await planned(spec, {})).toMatchObject({ problems: [], names: ['a.default', 'b.default'] });
      expect((await planned(spec.replace('1.2.3', '9.9.9'), {})).problems[0]).toMatch(/steps\[0\].chart: .*9\.9\.9/);
    } finally {
      server.close();
    }
  });
});

/** What a registry serves for `charts/web:1.2.3`. */
function registryRoutes(archive) {
  const routes = {};
  const serve = (folder, mediaType, body, ...tags) => {
    const digest = `sha256:${createHash('sha256').update(body).digest('hex')}`;
    const headers = { 'content-type': mediaType, 'docker-content-digest': digest };
    for (const name of [digest, ...tags]) routes[`/v2/charts/web/${folder}/${name}`] = { body, headers };
    return { mediaType, digest, size: body.length };
  };
  const config = serve('blobs', 'application/vnd.cncf.helm.config.v1+json', '{"name":"web","version":"1.2.3"}');
  const layers = [serve('blobs', 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', archive)];
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  serve('manifests', mediaType, JSON.stringify({ schemaVersion: 2, mediaType, config, layers }), '1.2.3');
  return routes;
}
