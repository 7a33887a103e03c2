import { defineBlueprint, type Blueprint, type StepInput } from '../../plan/blueprint.js';
import { literals } from '../shared/input.js';
import { CONFIG_MAP, DEPLOYMENT, JOB, SECRET } from '../shared/objects.js';
import { check, wipesOnDestroy } from './checks.js';
import { chunkserverStep } from './chunkserver.js';
import { cleanupStep } from './cleanup.js';
import { etcdStep, mdsStep, metaserverStep, snapshotCloneStep } from './components.js';
import { configStep, syncStep } from './config.js';
import { fixedValues } from './fixed.js';
import { formatStep } from './format.js';
import { grafanaStep } from './grafana.js';
import { healthStep } from './health.js';
import type { Cluster, Flavor } from './model.js';
import { LOGICAL_POOL_JOB, poolStep, warnOfAddedServers } from './pools.js';
import { exporterStep, prometheusStep } from './prometheus.js';
import { imageOf, resolve } from './resolve.js';
import { blockSpec, fileSpec, normalize, s3Of, type CurveSpec } from './spec.js';

function blockSteps(cluster: Cluster): StepInput[] {
  return [
    // No disk is touched until the image has proved to be Curve's, and its templates to be usable.
    formatStep(cluster, ['sync', 'config']),
    poolStep(cluster, 'physical', ['mds']),
    chunkserverStep(cluster, ['format', 'physical-pool']),
    poolStep(cluster, 'logical', ['chunkserver']),
    ...(cluster.snapshotClones.length > 0 ? [snapshotCloneStep(cluster, ['logical-pool'])] : []),
  ];
}

function fileSteps(cluster: Cluster): StepInput[] {
  return [poolStep(cluster, 'logical', ['mds']), metaserverStep(cluster, ['logical-pool'])];
}

function stepsOf(cluster: Cluster): StepInput[] {
  const { flavor, monitoring } = cluster;
  return [
    syncStep(cluster),
    healthStep(cluster),
    configStep(cluster, ['sync', 'health']),
    etcdStep(cluster, ['config']),
    mdsStep(cluster, ['etcd']),
    ...(flavor === 'curvebs' ? blockSteps(cluster) : fileSteps(cluster)),
    ...(monitoring ? [exporterStep, prometheusStep, grafanaStep].map((step) => step(cluster, monitoring)) : []),
    ...(wipesOnDestroy(cluster) ? [cleanupStep(cluster)] : []),
  ];
}

function curve(flavor: Flavor, names: Pick<Blueprint<CurveSpec>, 'kind' | 'plural' | 'spec'>): Blueprint<CurveSpec> {
  return defineBlueprint({
    apiVersions: ['operator.curve.io/v1'],
    ...names,
    normalize,
    facts: () => ({
      nodes: { apiVersion: 'v1', kind: 'Node' },
      ...(flavor === 'curvebs' && { pool: LOGICAL_POOL_JOB }),
    }),
    plan(spec, context) {
      const cluster = resolve(spec, flavor, context);
      check(cluster, context);
      warnOfAddedServers(cluster, context);
      return { steps: stepsOf(cluster), fixed: fixedValues(cluster) };
    },
    secrets: (spec) => literals(s3Of(spec).ak, s3Of(spec).sk, spec.monitor?.grafana?.passWord),
    creates: [CONFIG_MAP, SECRET, DEPLOYMENT, JOB],
    status: (spec, { phase }) => (phase === 'Ready' ? { curveVersion: { image: imageOf(spec, flavor) } } : {}),
  });
}

export const curveCluster = curve('curvebs', { kind: 'CurveCluster', plural: 'curveclusters', spec: blockSpec });
export const curvefs = curve('curvefs', { kind: 'Curvefs', plural: 'curvefs', spec: fileSpec });
