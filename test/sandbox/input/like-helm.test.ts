import { delimiter, dirname } from 'node:path';
import { expect, test } from '@jest/globals';
import { findTool } from '../../../src/sandbox/index.js';
import {
  cli,
  configMap,
  deployment,
  folderWith,
  job,
  launch,
  list,
  observe,
  plan,
  secret,
  setPodRules,
  unique,
} from '../../support/index.js';
import { chartOf } from '../../support/programs.js';

function hook(name, events, { weight = 0, policy = 'before-hook-creation,hook-succeeded' } = {}) {
  const annotations = {
    'helm.sh/hook': events,
    'helm.sh/hook-weight': String(weight),
    'helm.sh/hook-delete-policy': policy,
  };
  return job(name, { image: 'app:{{ .Values.tag }}', metadata: { annotations } });
}

const TEMPLATES = {
  'templates/web.yaml': deployment('web', { image: 'app:{{ .Values.tag }}' }),
  'templates/seen.yaml': configMap('seen', {
    revision: '{{ .Release.Revision }}',
    isUpgrade: '{{ .Release.IsUpgrade }}',
  }),
  'templates/by-tag.yaml': configMap('tag-{{ .Values.tag }}'),
  'templates/kept.yaml': configMap('kept', { key: 'value' }, { annotations: { 'helm.sh/resource-policy': 'keep' } }),
  'templates/key.yaml': {
    ...secret('key', { tag: '{{ .Values.tag }}' }),
    metadata: { name: 'key', annotations: { 'helm.sh/hook': 'pre-install' } },
  },
  'templates/a.yaml': hook('migrate', 'pre-install,pre-upgrade', { weight: 1 }),
  'templates/b.yaml': hook('prepare', 'pre-install', { weight: -1 }),
  'templates/c.yaml': hook('announce', 'post-upgrade,post-rollback'),
  'templates/d.yaml': hook('revert', 'pre-rollback'),
  'templates/e.yaml': hook('drain', 'pre-delete'),
  'templates/f.yaml': hook('wipe', 'post-delete'),
  'templates/g.yaml': hook('check', 'test'),
};

/** Takes one release through its life, and notes after each command what was created or deleted and what there is. */
async function life(commands, env) {
  const namespace = unique();
  const chart = { name: 'chart', values: { tag: '${params.tag}' } };
  const cwd = folderWith({
    ...chartOf(TEMPLATES),
    'plan.json': plan(namespace, [{ name: 'web', chart }], { parameters: { tag: {} } }, 'web'),
  });
  await setPodRules(namespace, []);
  const observer = await observe(namespace, ['Job', 'Deployment']);
  const story = [];
  let told = 0;
  const note = async (moment, args) => {
    const { code, stderr } = await commands.run([...args, '-n', namespace], { cwd, env });
    const events = (await observer.events()).slice(told);
    told += events.length;
    // Helm deletes spent hooks when their event ends, and Falsework when its run does.
    const order = events.filter(({ type, kind }) => type === 'ADDED' || (type === 'DELETED' && kind === 'Deployment'));
    const failure = code !== 0 && (stderr.includes('migrate') ? 'migrate' : stderr);
    story.push({
      moment,
      failure,
      order: order.map(({ type, name }) => `${type} ${name}`),
      objects: await objectsIn(namespace),
    });
  };
  await note('install', commands.deploy('1'));
  await note('upgrade', commands.deploy('2'));
  await setPodRules(namespace, [{ match: '^migrate', fail: 'exit' }]);
  await note('failure', commands.deploy('3'));
  await setPodRules(namespace, []);
  await note('retry', commands.deploy('4'));
  await note('rollback', ['rollback', 'web', '2']);
  await note('uninstall', commands.uninstall);
  return story;
}

async function objectsIn(namespace) {
  const all = await Promise.all(['ConfigMap', 'Secret', 'Deployment', 'Job'].map((kind) => list(kind, namespace)));
  return all
    .flat()
    .filter(
      ({ metadata }) => !/^(kube-root-ca|falsework\.|sh\.helm\.)/.test(metadata.name) && !metadata.deletionTimestamp,
    )
    .map(({ metadata, data, spec }) => [metadata.name, data ?? spec.template.spec.containers[0].image]);
}

test.concurrent.each(['helm', 'helm3'] as const)(
  "a chart's life under Falsework is its life under %s",
  async (tool) => {
    const helm = await findTool(tool);
    const home = folderWith();
    const env = {
      PATH: [dirname(helm), process.env.PATH].join(delimiter),
      HELM_CACHE_HOME: home,
      HELM_CONFIG_HOME: home,
      HELM_DATA_HOME: home,
      KUBECACHEDIR: home,
    };
    const byHelm = {
      run: (args, options) => launch(helm, args, options).ended,
      deploy: (tag) => ['upgrade', '--install', 'web', 'chart', '--set-string', `tag=${tag}`],
      uninstall: ['uninstall', 'web'],
    };
    const byFalsework = {
      run: cli,
      deploy: (tag) => ['deploy', 'plan.json', '--set', `tag=${tag}`],
      uninstall: ['destroy', 'web', '--yes'],
    };
    const [expected, actual] = await Promise.all([life(byHelm, env), life(byFalsework, env)]);
    expect(expected.map(({ failure }) => failure)).toEqual([false, false, 'migrate', false, false, false]);
    expect(actual).toEqual(expected);
  },
);
