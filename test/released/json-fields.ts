import { cli, configMap, unprobedDeployment, fileWith, job, plan, step, unique } from '../support/index.js';

/** Takes a release through its life with `-o json`, and lists each field that a command prints, with its type. */
export async function jsonFields() {
  const namespace = unique();
  const file = (value, ...more) =>
    fileWith(plan(namespace, [step('web', [configMap('conf', { value }), unprobedDeployment('web'), ...more])]));
  const fields = new Set();
  const run = async (label, ...args) => {
    const { stdout } = await cli([...args, '-n', namespace, '-o', 'json']);
    for (const field of fieldsOf(JSON.parse(stdout), '')) fields.add(`${label}: ${field}`);
  };

  await run('deploy', 'deploy', file('1'));
  await Promise.all([
    run('diff', 'diff', file('2')),
    run('deploy --dry-run', 'deploy', file('2'), '--dry-run'),
    run('destroy --dry-run', 'destroy', 'app', '--dry-run'),
    run('graph', 'graph', file('2')),
    run('doctor', 'doctor'),
    run('invalid deploy', 'deploy', fileWith(plan(namespace, [step('web', [configMap('conf')], { needs: ['db'] })]))),
  ]);
  await run('failed deploy', 'deploy', file('2', job('migrate', { sim: { fail: 'exit', logs: 'no' } })));
  await Promise.all([run('status', 'status', 'app'), run('list', 'list')]);
  await run('rollback', 'rollback', 'app');
  await run('history', 'history', 'app');
  await run('destroy', 'destroy', 'app', '--yes');
  await run('deploy --detach', 'deploy', file('3'), '--detach');
  return [...fields].sort();
}

function fieldsOf(value, path) {
  if (Array.isArray(value)) return [`${path || '.'} array`, ...value.flatMap((item) => fieldsOf(item, `${path}[]`))];
  if (typeof value !== 'object' || value === null) return [`${path} ${typeof value}`];
  const fields = Object.entries(value).flatMap(([key, item]) => fieldsOf(item, `${path}.${key}`));
  return [`${path || '.'} object`, ...fields];
}
