import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { parse } from 'yaml';
import {
  cli,
  client,
  commit,
  configMap,
  env,
  fileWith,
  folderWith,
  get,
  kube,
  plan,
  step,
  unique,
} from '../../support/index.js';

/** A Plan whose ConfigMap shows its parameters, and a text that only its commit decides. */
export const planWith = (text = 'one', more = [], parameters = {}) =>
  plan(
    undefined,
    [step('web', [configMap('web', { text, tag: '${params.tag}', size: 'size ${params.size}' })]), ...more],
    {
      parameters: { tag: { default: 'v1' }, size: { type: 'integer', default: 1 }, ...parameters },
    },
  );

/** A repository with a Fleet whose targets are namespaces: `dev`, and `eu` and `us` in the two waves of `prod`. */
export function fleetWith({
  releases = [{ name: 'web', source: 'plan.json' }],
  files = {},
  dev = {},
  eu = {},
  us = {},
  targets = {},
  folder: inner = '.',
} = {}) {
  const name = unique('acme');
  const namespace = (target) => `${name}-${target}`;
  const resource = {
    apiVersion: 'falsework.dev/v1',
    kind: 'Fleet',
    metadata: { name },
    spec: {
      targets: ['dev', 'eu', 'us'].map((each) => ({ name: each, namespace: namespace(each), ...targets[each] })),
      environments: [
        { name: 'dev', targets: ['dev'], ...dev },
        {
          name: 'prod',
          from: 'dev',
          waves: [
            { name: 'first', targets: ['eu'], ...eu },
            { name: 'second', targets: ['us'], ...us },
          ],
        },
      ],
      releases,
    },
  };
  const folder = folderWith({
    [join(inner, 'plan.json')]: planWith(),
    [join(inner, 'fleet.yaml')]: resource,
    ...files,
  });
  const file = join(folder, inner, 'fleet.yaml');
  const run = (line, { cwd = folder, env = {} } = {}) =>
    cli(line.split(' '), { cwd, env: { FALSEWORK_FLEET: join(inner, 'fleet.yaml'), ...env } });
  const ends = async (code, line, options) => {
    const result = await run(line, options);
    expect({ line, ...result }).toMatchObject({ line, ...result, code });
    return code === 0 ? result.stdout : result.stderr;
  };
  return {
    name,
    folder,
    file,
    resource,
    namespace,
    first: commit(folder),
    run,
    /** Gives what it printed. */
    must: (line, options?) => ends(0, line, options),
    refuses: (line, options?) => ends(2, line, options),
    open: () => client.fleet(file),
    dataIn: async (target, object = 'web') => (await get('ConfigMap', namespace(target), object))?.data,
    status: async (line = '', options?) => JSON.parse(await ends(0, `status -o json ${line}`.trim(), options)),
  };
}

/** The sandbox's kubeconfig, for a user who has Kubernetes's `view` role, in some namespaces or in all. */
export async function viewerOf(namespaces = [undefined]) {
  const name = unique('viewer');
  for (const namespace of namespaces)
    await kube.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
      metadata: { name, namespace },
      roleRef: { kind: 'ClusterRole', name: 'view' },
      subjects: [{ kind: 'User', name }],
    });
  return kubeconfigWith((config) => {
    for (const { user } of config.users) user.as = name;
  });
}

function kubeconfigWith(change) {
  const config = parse(readFileSync(env.KUBECONFIG, 'utf8'));
  change(config);
  return fileWith(config, 'kubeconfig');
}

/** With one more context, `other`, at this address. */
export const kubeconfigAlsoFor = (server) =>
  kubeconfigWith(({ clusters, contexts }) => {
    clusters.push({ name: 'other', cluster: { ...clusters[0].cluster, server } });
    contexts.push({ name: 'other', context: { ...contexts[0].context, cluster: 'other' } });
  });
