import base from '../../jest.config.js';

const sandbox = base.projects.find(({ displayName }) => displayName === 'sandbox');

export default {
  ...sandbox,
  displayName: 'kills',
  rootDir: '../..',
  testMatch: ['<rootDir>/test/durability/*.test.ts'],
  testTimeout: 4 * 3_600_000,
};
