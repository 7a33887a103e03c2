export { currentPodsOf, hasPods } from './current-pods.js';
export { checkExpression, evaluate } from './expressions.js';
export { judge } from './judge.js';
export { readinessOf } from './kinds.js';
export type { Related } from './status.js';
export { creationTroubleOf, delayOf, troubleOf, type Trouble } from './trouble.js';
export { isTakenOnTrust, type Verdict } from './verdict.js';
export { isPastDeadline } from './workloads.js';
export { faultInPass, jsonIn, judgeReply, type Measurement, type Reply } from './measurements.js';

export { runsOnce, workloadWatchedBy } from './custom.js';
export { tellsGeneration } from './status.js';
