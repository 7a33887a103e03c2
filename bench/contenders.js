import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { depthsOf } from '../dist/plan/graph.js';
import { findTool } from '../dist/sandbox/index.js';
import { planOf } from './shapes.js';

const [kubectl, helm, helmfile] = [await findTool('kubectl'), await findTool('helm'), await findTool('helmfile')];
export const CLI = 'dist/cli/main.js';
/** Helm's own limits on requests would otherwise set its pace. */
export const UNTHROTTLED = { HELM_QPS: '1000', HELM_BURST_LIMIT: '2000' };

export function write(path, ...documents) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(
    path,
    documents.map((document) => stringify(document, { aliasDuplicateObjects: false, lineWidth: 0 })).join('---\n'),
  );
  return path;
}

export function chart(folder, objects) {
  write(join(folder, 'Chart.yaml'), { apiVersion: 'v2', name: 'bench', version: '1.0.0' });
  write(join(folder, 'templates', 'all.yaml'), ...objects);
  return folder;
}

function levelsOf(steps) {
  const depths = depthsOf(steps);
  const levels = [];
  for (const { name, objects } of steps) (levels[depths.get(name)] ??= []).push(...objects);
  return levels;
}

function deleteHelpers(steps, namespace) {
  const names = steps
    .flatMap(({ temporary, objects }) => (temporary ? objects : []))
    .map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  return names.length > 0 ? [[kubectl, 'delete', '-n', namespace, '--wait=false', ...names]] : [];
}

/** Each writes its files, and returns the commands that are timed. */
export const CONTENDERS = {
  floor({ steps, namespace, folder, cluster: { server, token, caFile } }) {
    writeFileSync(join(folder, 'floor.json'), JSON.stringify({ server, token, caFile, namespace, steps }));
    return { commands: [[process.execPath, 'bench/floor.js', join(folder, 'floor.json')]] };
  },

  falsework({ steps, namespace, folder }) {
    const inFiles = steps.map(({ objects, ...step }) => ({
      ...step,
      files: [write(join(folder, `${step.name}.yaml`), ...objects)],
    }));
    return {
      commands: [[process.execPath, CLI, 'deploy', write(join(folder, 'plan.yaml'), planOf(inFiles, namespace))]],
    };
  },

  kubectl({ steps, namespace, folder }) {
    const commands = levelsOf(steps).flatMap((objects, level) => {
      const wait = (kind, condition) => {
        const names = objects
          .filter((object) => object.kind === kind)
          .map(({ metadata }) => `${kind}/${metadata.name}`);
        return names.length > 0
          ? [[kubectl, 'wait', '-n', namespace, `--for=condition=${condition}`, '--timeout=5m', ...names]]
          : [];
      };
      const apply = [
        kubectl,
        'apply',
        '-n',
        namespace,
        '--server-side',
        '--validate=false',
        '-f',
        write(join(folder, `${level}.yaml`), ...objects),
      ];
      return [apply, ...wait('Deployment', 'Available'), ...wait('Job', 'Complete')];
    });
    return { commands: [...commands, ...deleteHelpers(steps, namespace)] };
  },

  helm({ steps, namespace, folder }) {
    const flags = ['-n', namespace, '--wait', '--wait-for-jobs', '--disable-openapi-validation'];
    const commands = levelsOf(steps).map((objects, level) => [
      helm,
      'upgrade',
      '--install',
      `level-${level}`,
      chart(join(folder, `${level}`), objects),
      ...flags,
    ]);
    return { commands: [...commands, ...deleteHelpers(steps, namespace)], env: UNTHROTTLED };
  },

  helmfile({ steps, namespace, folder }) {
    // With one step it is only Helm again.
    if (steps.length === 1) return undefined;
    const releases = steps.map(({ name, needs, objects }) => ({
      name,
      namespace,
      needs,
      chart: chart(join(folder, name), objects),
      disableOpenAPIValidation: true,
    }));
    const file = write(join(folder, 'helmfile.yaml'), {
      helmDefaults: { wait: true, waitForJobs: true, createNamespace: false },
      releases,
    });
    return {
      commands: [
        [helmfile, '--helm-binary', helm, '-f', file, 'sync', '--skip-deps'],
        ...deleteHelpers(steps, namespace),
      ],
      env: UNTHROTTLED,
    };
  },
};
