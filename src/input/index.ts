export { readParams } from './flags.js';
export { loadInput } from './load.js';
export type { ClusterAccess, Input, InputOptions, InputSource } from './types.js';
