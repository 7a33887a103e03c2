import { describe, expect, test } from '@jest/globals';
import { compile, core, definition, envOf, example, mainOf, podOf, refusals, statusOf } from './support.js';

const resource = (edit?) => example('submarine/submarine.yaml', edit);
const submarine = (edit?, cluster?) => compile(resource(edit), cluster);
const storageClass = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name: 'submarine-storageclass' },
};

test('five workloads start in their true order, each with a readiness probe', () => {
  const plan = submarine();
  const workloads = plan.objects.filter(({ spec }) => spec?.template);
  expect(plan.needs).toEqual({
    rbac: [],
    'database-storage': [],
    database: ['database-storage'],
    minio: [],
    mlflow: ['database', 'minio'],
    tensorboard: [],
    server: ['rbac', 'database', 'minio'],
    routing: ['mlflow', 'tensorboard', 'server'],
  });
  expect(workloads.map((each) => [each.kind, mainOf(each).image, mainOf(each).readinessProbe.tcpSocket.port])).toEqual([
    ['StatefulSet', 'apache/submarine:database-0.7.0', 3306],
    ['Deployment', 'quay.io/minio/minio:RELEASE.2021-08-25T00-41-18Z', 9000],
    ['Deployment', 'apache/submarine:mlflow-0.7.0', 5000],
    ['Deployment', 'tensorflow/tensorflow:1.11.0', 6006],
    ['Deployment', 'apache/submarine:server-0.7.0', 8080],
  ]);
});

test('the version, images, replicas and environment are honoured', () => {
  const plan = submarine((spec) => {
    spec.version = '0.8.0';
    spec.server = { image: 'mine/server:1', env: [{ name: 'K8S_APISERVER_URL', value: 'api' }] };
  });
  const server = plan.get('Deployment', 'submarine-server');
  expect(mainOf(plan.get('StatefulSet', 'submarine-database')).image).toBe('apache/submarine:database-0.8.0');
  expect([server.spec.replicas, mainOf(server).image]).toEqual([1, 'mine/server:1']);
  expect(mainOf(server).env.filter(({ name }) => name === 'K8S_APISERVER_URL')).toEqual([
    { name: 'K8S_APISERVER_URL', value: 'api' },
  ]);
  expect(envOf(mainOf(server)).SUBMARINE_SERVER_DNS_NAME).toBe('submarine-server.submarine');
});

describe('images', () => {
  const imagesOf = (plan) =>
    plan.objects
      .flatMap((each) => (each.spec?.template ? [...(podOf(each).initContainers ?? []), mainOf(each)] : []))
      .map(({ image }) => image);

  test("none is one of MinIO's on Docker Hub", () => {
    const minio = imagesOf(submarine()).filter((image) => image.includes('minio/'));
    expect(minio).toEqual(Array(3).fill(expect.stringMatching(/^quay.io\/minio\//)));
  });

  test('each can be taken from a mirror', () => {
    const plan = submarine((spec) => {
      spec.version = '0.8.0';
      for (const part of ['server', 'agent', 'database', 'minio', 'mlflow', 'tensorboard'])
        spec[part] = { image: `mirror/${part}` };
      spec.common = { image: { mc: 'mirror/mc', pullSecrets: ['mirror'] } };
    });
    expect(imagesOf(plan)).toEqual(Array(8).fill(expect.stringMatching(/^mirror\//)));
    expect(podOf(plan.get('Deployment', 'submarine-agent')).imagePullSecrets).toEqual([{ name: 'mirror' }]);
  });
});

describe('0.8', () => {
  const of = (version, apiVersion = 'v1', uid?) => {
    const { metadata, ...rest } = resource((spec) => (spec.version = version));
    return compile({ ...rest, apiVersion: `submarine.apache.org/${apiVersion}`, metadata: { ...metadata, uid } });
  };
  const resourcesOf = (plan, role) => plan.get('Role', role).rules.flatMap(({ resources }) => resources);

  test.each([
    ['0.7.0', 'v1', false],
    ['0.8.0-RC0', 'v1', true],
    ['0.8.0', 'v1alpha1', true],
    ['0.10.0', 'v1', true],
    ['latest', 'v1', true],
    ['latest', 'v1alpha1', false],
  ])('version %s in a %s resource has an agent: %s', (version, apiVersion, hasAgent) => {
    expect(of(version, apiVersion).names('Deployment').includes('submarine-agent')).toBe(hasAgent);
  });

  test("the agent has the server's account, the database and the UID of the jobs' owner", () => {
    const plan = of('0.8.0', 'v1', 'the-uid');
    const agent = plan.get('Deployment', 'submarine-agent');
    expect(plan.needs.agent).toEqual(['rbac', 'database']);
    expect(podOf(agent).serviceAccountName).toBe('submarine-server');
    expect(mainOf(agent).image).toBe('apache/submarine:agent-0.8.0');
    expect(envOf(mainOf(agent))).toEqual({
      JDBC_URL: expect.stringMatching(/^jdbc:mysql:\/\/submarine-database:3306\/submarine\?.*useSSL=false/),
      SUBMARINE_UID: 'the-uid',
    });
    expect(plan.warnings.join()).not.toContain('agent');
    expect(of('0.8.0').warnings.join()).toContain(
      'the agent tracks only the jobs that a Submarine in the cluster owns',
    );
  });

  test('an agent is refused for 0.7', () => {
    expect(refusals(resource((spec) => (spec.agent = {})))).toEqual([
      'spec.agent: needs Submarine 0.8, and the version is 0.7.0',
    ]);
  });

  test('the Roles cover XGBoost and finalizers, which 0.7 does not need', () => {
    const finalizers = ['submarines', 'tfjobs', 'pytorchjobs', 'xgboostjobs', 'notebooks'].map(
      (each) => `${each}/finalizers`,
    );
    expect(resourcesOf(of('0.8.0'), 'submarine-server')).toEqual(
      expect.arrayContaining(['xgboostjobs', 'xgboostjobs/status', ...finalizers]),
    );
    expect(resourcesOf(of('0.8.0'), 'submarine-observer')).toContain('xgboostjobs');
    expect(resourcesOf(of('0.7.0'), 'submarine-server').join()).not.toMatch(/xgboost|finalizers/);
  });
});

describe('the database', () => {
  test('is one StatefulSet pod behind a headless Service, in a step that can replace anything but its claim', () => {
    const plan = submarine();
    const set = plan.get('StatefulSet', 'submarine-database');
    expect(set.spec).toMatchObject({ replicas: 1, serviceName: 'submarine-database' });
    expect(podOf(set).volumes[0].persistentVolumeClaim.claimName).toBe('submarine-database-pvc');
    expect(mainOf(set).volumeMounts).toMatchObject([{ mountPath: '/var/lib/mysql', subPath: 'submarine-database' }]);
    expect(plan.get('Service', 'submarine-database').spec.clusterIP).toBe('None');
    const replaceable = plan.steps.filter((step) => step.replace).flatMap((step) => step.objects);
    expect(replaceable.map(({ kind }) => kind)).toEqual(['Service', 'StatefulSet']);
  });

  test('takes replicas: 1, and refuses more', () => {
    expect(refusals(resource((spec) => (spec.database.replicas = 1)))).toEqual([]);
    expect(refusals(resource((spec) => (spec.database.replicas = 2)))).toEqual([
      expect.stringMatching(/^spec.database.replicas: must be 1/),
    ]);
  });
});

describe('storage', () => {
  const claims = (plan) => plan.objects.filter(({ kind }) => kind === 'PersistentVolumeClaim').map(({ spec }) => spec);

  test("has the sizes asked for, in Submarine's class if there is one", () => {
    expect(claims(submarine()).map(({ resources }) => resources.requests.storage)).toEqual([
      '5Gi',
      '50Gi',
      '2Gi',
      '2Gi',
    ]);
    expect(claims(submarine())[0]).not.toHaveProperty('storageClassName');
    expect(claims(submarine(undefined, [storageClass]))[0].storageClassName).toBe('submarine-storageclass');
  });

  test('a claim keeps the class that it has', () => {
    const live = (storageClassName) => ({
      ...core('PersistentVolumeClaim', 'submarine-database-pvc'),
      spec: { storageClassName },
    });
    expect(claims(submarine(undefined, [storageClass, live('standard')]))[0]).not.toHaveProperty('storageClassName');
    expect(claims(submarine(undefined, [live('submarine-storageclass')]))[0].storageClassName).toBe(
      'submarine-storageclass',
    );
  });
});

describe('optional components', () => {
  test('one that is off leaves nothing in the Plan, not even a route', () => {
    const plan = submarine((spec) => (spec.tensorboard.enabled = spec.mlflow.enabled = false));
    expect(JSON.stringify(plan.steps)).not.toMatch(/tensorboard|mlflow/);
  });

  test('minio can go only with mlflow, and the server then starts without it', () => {
    expect(refusals(resource((spec) => (spec.minio.enabled = false)))).toEqual([
      expect.stringMatching(/^spec.minio.enabled: mlflow keeps/),
    ]);
    const plan = submarine((spec) => (spec.minio.enabled = spec.mlflow.enabled = false));
    expect(JSON.stringify(plan.steps)).not.toContain('minio');
    expect(plan.warnings).toEqual([expect.stringContaining('cannot store models')]);
  });
});

describe('credentials', () => {
  const named = (spec) => (spec.database.mysqlRootPasswordSecret = 'root');

  test('are in Secrets and nowhere else', () => {
    const plan = submarine((spec) => Object.assign(spec.minio, { accessKey: 'the-id', secretKey: 'the-key' }));
    expect(plan.secrets).toEqual(['the-id', 'the-key']);
    expect(plan.objects.filter((each) => /the-(id|key)/.test(JSON.stringify(each))).map(({ kind }) => kind)).toEqual([
      'Secret',
    ]);
    expect(plan.get('Secret', 'submarine-database-secret').stringData).toEqual({
      MYSQL_ROOT_PASSWORD: { generate: {} },
    });
    expect(plan.warnings).toEqual([]);
    expect(submarine().warnings).toEqual([expect.stringContaining('well-known')]);
  });

  test('a named Secret must exist and have the key', () => {
    expect(refusals(resource(named))).toEqual([
      'spec.database.mysqlRootPasswordSecret: Secret "root" does not exist in namespace "submarine"',
    ]);
    expect(refusals(resource(named), [core('Secret', 'root')])).toEqual([
      expect.stringContaining('no key MYSQL_ROOT_PASSWORD'),
    ]);
    const plan = submarine(named, [core('Secret', 'root', { MYSQL_ROOT_PASSWORD: '' })]);
    expect(envOf(mainOf(plan.get('StatefulSet', 'submarine-database'))).MYSQL_ROOT_PASSWORD.secretKeyRef.name).toBe(
      'root',
    );
    expect(plan.names('Secret')).toEqual(['submarine-minio-secret']);
  });
});

test('the server may write what it manages, and the default account may only read', () => {
  const plan = submarine();
  const verbs = (role) => new Set(plan.get('Role', role).rules.flatMap((rule) => rule.verbs));
  const account = (binding) => plan.get('RoleBinding', binding).subjects[0].name;
  expect([account('submarine-server'), account('submarine-observer')]).toEqual(['submarine-server', 'default']);
  expect(podOf(plan.get('Deployment', 'submarine-server')).serviceAccountName).toBe('submarine-server');
  expect(verbs('submarine-server')).toContain('create');
  expect([...verbs('submarine-observer')]).toEqual(['get', 'list', 'watch']);
});

describe('routing', () => {
  const paths = (plan) =>
    plan.get('Ingress', 'submarine-server-ingress').spec.rules[0].http.paths.map(({ path }) => path);

  test('is one Ingress on a plain cluster', () => {
    expect(paths(submarine())).toEqual(['/mlflow', '/tensorboard', '/']);
  });

  test('reaches minio only if that has a key of its own', () => {
    expect(paths(submarine((spec) => (spec.minio = { secretKey: 'our-own-key' })))).toContain('/minio');
  });

  test('uses IngressRoutes where Traefik is installed', () => {
    const plan = submarine(undefined, [definition('ingressroutes.traefik.containo.us')]);
    expect(paths(plan)).toEqual(['/']);
    expect(plan.names('IngressRoute')).toHaveLength(2);
    expect(plan.get('IngressRoute', 'submarine-mlflow-ingressroute').spec.routes).toMatchObject([
      { match: 'PathPrefix(`/mlflow`)', services: [{ name: 'submarine-mlflow-service', port: 5000 }] },
    ]);
  });

  test('takes empty hosts and gateways to mean the defaults', () => {
    const { objects } = submarine((spec) => (spec.virtualservice = { hosts: [], gateways: [] })).step('routing');
    expect(objects[0].spec).toMatchObject({ hosts: ['*'], gateways: ['submarine/submarine-gateway'] });
  });

  test('is a VirtualService when the resource asks for one', () => {
    const { objects } = submarine((spec) => (spec.virtualservice = { hosts: ['ml.example.com'] })).step('routing');
    expect(objects).toMatchObject([{ kind: 'VirtualService', spec: { hosts: ['ml.example.com'] } }]);
    expect(objects[0].spec.http.at(-1).route[0].destination.host).toBe('submarine-server');
  });
});

test("the status has upstream's fields", () => {
  const workloads = [{ metadata: { name: 'submarine-server' }, status: { availableReplicas: 2 } }];
  expect(statusOf(resource(), { workloads, phase: 'Failed', message: 'why' })).toEqual({
    submarineState: { state: 'FAILED', errorMessage: 'why' },
    availableServerReplicas: 2,
    availableDatabaseReplicas: 0,
  });
  expect(statusOf(resource(), { message: 'done' }).submarineState).toEqual({ state: 'RUNNING', errorMessage: '' });
});
