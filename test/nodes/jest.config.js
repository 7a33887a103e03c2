import config from '../../jest.config.js';

const { transform, extensionsToTreatAsEsm, moduleNameMapper, testEnvironment } = config.projects[1];

export default {
  ...{ transform, extensionsToTreatAsEsm, moduleNameMapper, testEnvironment },
  rootDir: '../..',
  displayName: 'nodes',
  testMatch: ['<rootDir>/test/nodes/*.test.ts'],
  // These tests mostly wait for kubelets, so more of them run at once than there are cores.
  maxWorkers: 3,
  maxConcurrency: 20,
  testTimeout: 600_000,
};
