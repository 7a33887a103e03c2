import config from '../../jest.config.js';

const { transform, extensionsToTreatAsEsm, moduleNameMapper } = config.projects[0];

export default {
  ...{ transform, extensionsToTreatAsEsm, moduleNameMapper },
  rootDir: '../..',
  displayName: 'nodes',
  testMatch: ['<rootDir>/test/nodes/*.test.ts'],
  // These tests mostly wait for kubelets, so more of them run at once than there are cores.
  maxWorkers: 3,
  maxConcurrency: 20,
  testTimeout: 600_000,
};
