import { describe, expect, test } from '@jest/globals';
import { judge } from '../../../src/readiness/index.js';
import { compile, core, envOf, example, mainOf, podOf } from './support.js';

const doris = (edit?, cluster?) => compile(example('doris/cluster.yaml', edit), cluster);
const portsOf = (plan, name) =>
  Object.fromEntries(plan.get('Service', name).spec.ports.map(({ name, port }) => [name, port]));

function configured(role, key, text, edit = (spec) => spec) {
  const use = (spec) => {
    spec[`${role}Spec`].configMapInfo = { configMapName: 'conf' };
    edit(spec);
  };
  return doris(use, [core('ConfigMap', 'conf', { [key]: text })]);
}

test('four components, each with an internal Service, and all but the broker with an external one', () => {
  const plan = doris();
  expect(plan.names('StatefulSet')).toEqual(['sales-fe', 'sales-be', 'sales-cn', 'sales-broker']);
  expect(plan.names('Service')).toEqual([
    ...['fe', 'be', 'cn'].flatMap((role) => [`sales-${role}-internal`, `sales-${role}-service`]),
    'sales-broker-internal',
  ]);
  expect(plan.get('Service', 'sales-be-internal').spec).toMatchObject({
    clusterIP: 'None',
    publishNotReadyAddresses: true,
    ports: [{ port: 9050 }],
    selector: plan.get('StatefulSet', 'sales-be').spec.selector.matchLabels,
  });
  expect(envOf(mainOf(plan.get('StatefulSet', 'sales-cn'))).COMPONENT_TYPE).toBe('COMPUTE');
  expect(plan.warnings).toEqual([]);
});

describe('configuration', () => {
  test("a ConfigMap's ports reach the Services, the probes and the other components", () => {
    const plan = configured(
      'fe',
      'fe.conf',
      '# http_port=1\r\nquery_port = 9031\r\n  http_port:8031 \narrow_flight_sql_port=8070',
    );
    expect(portsOf(plan, 'sales-fe-service')).toEqual({
      'http-port': 8031,
      'rpc-port': 9020,
      'query-port': 9031,
      'edit-log-port': 9010,
      'arrow-flight': 8070,
    });
    expect(portsOf(plan, 'sales-fe-internal')).toEqual({ 'query-port': 9031 });
    expect(mainOf(plan.get('StatefulSet', 'sales-fe'))).toMatchObject({
      livenessProbe: { tcpSocket: { port: 9031 } },
      readinessProbe: { httpGet: { port: 8031 } },
    });
    expect(envOf(mainOf(plan.get('StatefulSet', 'sales-broker'))).FE_QUERY_PORT).toBe('9031');
  });

  test('compute nodes read be.conf, where -1 turns Arrow Flight off', () => {
    const plan = configured('cn', 'be.conf', 'heartbeat_service_port=9051\narrow_flight_sql_port=-1');
    expect(Object.values(portsOf(plan, 'sales-cn-service'))).toEqual([9060, 8040, 9051, 8060]);
  });

  test('a change restarts the pods only if the cluster asks for that', () => {
    const template = (text, on) =>
      configured('be', 'be.conf', text, (spec) => (spec.enableRestartWhenConfigChange = on)).get(
        'StatefulSet',
        'sales-be',
      );
    expect(template('a=1', false)).toEqual(template('a=2', false));
    expect(template('a=1', true)).not.toEqual(template('a=2', true));
  });

  test('a volume without a mountPath becomes one claim for each configured disk', () => {
    const text = 'storage_root_path = /d1/doris,medium:ssd; /d2/doris.HDD;${DORIS_HOME}/more/;';
    const set = configured('be', 'be.conf', text).get('StatefulSet', 'sales-be');
    const names = set.spec.volumeClaimTemplates.map(({ metadata }) => metadata.name);
    expect(mainOf(set).volumeMounts.filter(({ name }) => names.includes(name))).toEqual([
      { name: 'data-doris', mountPath: '/d1/doris' },
      { name: 'data-d2-doris', mountPath: '/d2/doris' },
      { name: 'data-more', mountPath: '/opt/apache-doris/be/more' },
    ]);
  });

  test('data outside any persistent volume is warned of, and guards its pods', () => {
    const plan = doris((spec) => delete spec.beSpec.persistentVolumes);
    expect(plan.warnings).toEqual([expect.stringMatching(/^spec.beSpec: no persistent volume holds .*be\/storage/)]);
    expect(podOf(plan.get('StatefulSet', 'sales-be')).volumes).toContainEqual({ name: 'be-storage', emptyDir: {} });
    expect([plan.step('be').podsHoldData, plan.step('fe').podsHoldData]).toEqual([
      expect.stringContaining('be/storage'),
      undefined,
    ]);
  });

  test("the admin's password goes into a Secret", () => {
    const plan = doris((spec) => (spec.adminUser = { name: 'admin', password: 'open-sesame' }));
    expect(plan.secrets).toEqual(['open-sesame']);
    expect(plan.objects.filter((each) => JSON.stringify(each).includes('open-sesame'))).toMatchObject([
      { kind: 'Secret' },
    ]);
    expect(envOf(mainOf(plan.get('StatefulSet', 'sales-fe')))).toMatchObject({
      USER: 'admin',
      PASSWD: { secretKeyRef: { name: 'sales-admin' } },
    });
  });

  test("a pod's own settings are passed on, and cannot break its selector", () => {
    const given = { nodeSelector: { disk: 'ssd' }, tolerations: [{ operator: 'Exists' }] };
    const set = doris((spec) =>
      Object.assign(spec.beSpec, given, {
        podLabels: { team: 'bi', 'app.kubernetes.io/component': 'x' },
        envVars: [{ name: 'USER', value: 'me' }],
        skipDefaultSystemInit: true,
        systemInitialization: { command: ['true'] },
      }),
    ).get('StatefulSet', 'sales-be');
    expect(podOf(set)).toMatchObject({ ...given, initContainers: [{ name: 'init', command: ['true'] }] });
    expect(set.spec.template.metadata.labels).toMatchObject({ team: 'bi', ...set.spec.selector.matchLabels });
    expect(envOf(mainOf(set))).toMatchObject({ USER: 'me', SKIP_CHECK_ULIMIT: 'true' });
  });
});

describe('the gate', () => {
  test('the others wait for one ready frontend endpoint, and not for each other', () => {
    const plan = doris();
    const [gate] = plan.step('be').waitFor;
    const verdict = (subsets) => judge({ ...core('Endpoints', gate.name), subsets }, gate).state;
    expect(gate).toMatchObject({ kind: 'Endpoints', name: 'sales-fe-service' });
    expect([plan.step('cn').waitFor, plan.step('broker').waitFor]).toEqual([[gate], [gate]]);
    expect(plan.needs).toMatchObject({ fe: ['services'], be: ['services'], cn: ['services'], broker: ['services'] });
    expect(verdict(undefined)).toBe('waiting');
    expect(verdict([{ notReadyAddresses: [{}] }])).toBe('waiting');
    expect(verdict([{ addresses: [{}], notReadyAddresses: [{}, {}] }])).toBe('ready');
  });

  test('a component with its own feAddress does not wait', () => {
    const plan = doris((spec) => (spec.cnSpec.feAddress = { endpoints: { address: ['a', 'b'], port: 9130 } }));
    expect(plan.step('cn').waitFor).toBeUndefined();
    expect(plan.step('be').waitFor).toHaveLength(1);
    expect(envOf(mainOf(plan.get('StatefulSet', 'sales-cn')))).toMatchObject({
      ENV_FE_ADDR: 'a,b',
      FE_QUERY_PORT: '9130',
    });
  });
});

describe('compute nodes', () => {
  const scaler = (edit?) => doris(edit).get('HorizontalPodAutoscaler', 'sales-cn-autoscaler');

  test('the autoscaler keeps its metrics in v2, and its CPU target in v1', () => {
    expect(scaler()).toMatchObject({
      apiVersion: 'autoscaling/v2',
      spec: {
        scaleTargetRef: { kind: 'StatefulSet', name: 'sales-cn' },
        minReplicas: 2,
        metrics: [{ type: 'Resource' }],
      },
    });
    expect(scaler((spec) => (spec.cnSpec.autoScalingPolicy.version = 'v1'))).toMatchObject({
      apiVersion: 'autoscaling/v1',
      spec: { maxReplicas: 6, targetCPUUtilizationPercentage: 60 },
    });
  });

  test('the autoscaler leaves with its policy, and everything of the component with cnSpec', () => {
    expect(doris((spec) => delete spec.cnSpec.autoScalingPolicy).names('HorizontalPodAutoscaler')).toEqual([]);
    const without = doris((spec) => delete spec.cnSpec);
    expect(JSON.stringify(without.steps)).not.toContain('sales-cn');
    expect(without.fixed).toEqual(doris().fixed);
  });
});

describe('fixed values', () => {
  const lost = (edit) => {
    const after = doris(edit).fixed;
    return doris().fixed.filter(({ name, value }) => !after.some((each) => each.name === name && each.value === value));
  };

  test('scaling out, and scaling a broker in, disturb none', () => {
    expect(lost((spec) => (spec.feSpec.replicas = spec.beSpec.replicas = 5))).toEqual([]);
    expect(lost((spec) => (spec.brokerSpec.replicas = 0))).toEqual([]);
  });

  test.each([
    [(spec) => (spec.beSpec.replicas = 2), /^spec.beSpec.replicas .* sales-be-2 .*DECOMMISSION BACKEND/],
    [(spec) => (spec.feSpec.replicas = 2), /^spec.feSpec.replicas .* sales-fe-2 .*DROP FOLLOWER/],
    [(spec) => (spec.beSpec.persistentVolumes[0].persistentVolumeClaimSpec.storageClassName = 'x'), /claim templates/],
    [(spec) => delete spec.feSpec.persistentVolumes, /^spec.feSpec.persistentVolumes/],
  ])('%s disturbs one', (edit, reason) => {
    expect(lost(edit).map((each) => each.reason)).toEqual([expect.stringMatching(reason)]);
  });
});
