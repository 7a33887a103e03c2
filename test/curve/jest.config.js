import nodes from '../nodes/jest.config.js';

export default {
  ...nodes,
  displayName: 'curve',
  testMatch: ['<rootDir>/test/curve/*.test.ts'],
  maxWorkers: 1,
  verbose: true,
  testTimeout: 1_800_000,
};
