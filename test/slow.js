/** The test files that `FALSEWORK_SKIP_SLOW=1` leaves out. With them, CI would take over 25 minutes on two cores. */
const SLOW = [
  'nodes/block',
  'package/install',
  'sandbox/blueprints/curve-changes',
  'sandbox/blueprints/curve-images',
  'sandbox/changes/sequences',
  'sandbox/cli/embedded',
  'sandbox/durability/frozen',
  'sandbox/durability/network',
  'sandbox/durability/servers',
  'sandbox/engine/large',
  'sandbox/input/released-charts',
  'sandbox/operator/install',
  'sandbox/production/encryption',
  'sandbox/production/settings',
  'sandbox/readiness/rollouts',
  'sandbox/teams/ui',
  'sandbox/teams/waiting',
];

export const skipped = process.env.FALSEWORK_SKIP_SLOW === '1' ? SLOW.map((name) => `/test/${name}.test.ts$`) : [];
