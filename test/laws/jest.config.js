import base from '../../jest.config.js';

const sandbox = base.projects.find(({ displayName }) => displayName === 'sandbox');

export default {
  ...sandbox,
  displayName: 'laws',
  rootDir: '../..',
  testMatch: ['<rootDir>/test/laws/*.test.ts'],
  testTimeout: 7 * 24 * 3_600_000,
};
