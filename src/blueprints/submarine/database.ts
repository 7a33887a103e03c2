import type { BlueprintContext, StepInput } from '../../plan/blueprint.js';
import { secret, secretEnv, STATEFUL_SET } from '../shared/objects.js';
import type { Requirement } from '../shared/required.js';
import { claim, labelsOf, nameOf, pod, service, SERVICES } from './parts.js';
import type { SubmarineSpec } from './spec.js';

const PASSWORD = 'MYSQL_ROOT_PASSWORD';
const OWN_SECRET = 'submarine-database-secret';

export function passwordRequirements({ database }: SubmarineSpec): Requirement[] {
  const name = database.mysqlRootPasswordSecret;
  return name ? [{ kind: 'Secret', name, key: PASSWORD, path: ['spec', 'database', 'mysqlRootPasswordSecret'] }] : [];
}

/** The claim and the password have a step of their own, since the database's step may replace what it holds. */
export function databaseSteps(spec: SubmarineSpec, context: BlueprintContext): StepInput[] {
  const { image, mysqlRootPasswordSecret: given } = spec.database;
  const [name, labels] = [nameOf('database'), labelsOf('database')];
  const main = {
    name,
    image: image || `apache/submarine:database-${spec.version}`,
    env: [secretEnv(PASSWORD, given || OWN_SECRET, PASSWORD)],
  };
  const statefulSet = {
    ...STATEFUL_SET,
    metadata: { name, labels },
    spec: {
      replicas: 1,
      serviceName: SERVICES.database.name,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: pod(spec, 'database', main) },
    },
  };
  const generated = given ? [] : [secret(OWN_SECRET, { [PASSWORD]: { generate: {} } })];
  return [
    { name: 'database-storage', objects: [claim(spec, 'database', context), ...generated] },
    {
      name: 'database',
      needs: ['database-storage'],
      // Earlier releases of Submarine ran it as a Deployment, behind a Service with an address.
      replace: true,
      objects: [service('database', { clusterIP: 'None' }), statefulSet],
    },
  ];
}
