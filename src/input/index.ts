export { readParams } from './flags.js';
export { loadInput } from './load.js';
export type { ClusterAccess, Input, InputOptions, InputSource, StepSettings } from './types.js';
