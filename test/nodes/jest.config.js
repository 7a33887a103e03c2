import config from '../../jest.config.js';

const { transform, extensionsToTreatAsEsm, moduleNameMapper, testEnvironment } = config.projects.find(
  ({ displayName }) => displayName === 'sandbox',
);

export default {
  ...{ transform, extensionsToTreatAsEsm, moduleNameMapper, testEnvironment },
  rootDir: '../..',
  // The lab's temporary directory is new each time.
  cacheDirectory: '<rootDir>/node_modules/.cache/falsework/jest-nodes',
  displayName: 'nodes',
  testMatch: ['<rootDir>/test/nodes/*.test.ts'],
  // These tests mostly wait for kubelets, so more of them run at once than there are cores.
  maxWorkers: 3,
  maxConcurrency: 20,
  testTimeout: 600_000,
};
