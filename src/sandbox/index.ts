export { startCluster, type Cluster, type ClusterOptions } from './cluster.js';
export { startClusters, type MultiClusterSandbox } from './sandbox.js';
export type { Log } from './daemon.js';
export { ANNOTATIONS, type PodRule } from './nodes/behaviour.js';
export { PROVISIONER } from './nodes/provisioner.js';
export { startSandbox, type Sandbox, type SandboxOptions } from './sandbox.js';
export { startTemporal, type Temporal, type TemporalOptions } from './temporal.js';
export type { ToolName } from './tools/catalog.js';
export { findTool, ToolUnavailable, type FindOptions } from './tools/find.js';
