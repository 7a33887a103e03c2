const shared = {
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023', parser: { syntax: 'typescript' } } }] },
  testEnvironment: '<rootDir>/test/support/environment.js',
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
};

export default {
  // Some tests take a minute on a quiet machine, and twice that beside a compiler.
  testTimeout: 240_000,
  // Most tests wait for the sandbox, so more of them run at once than a small machine has cores.
  maxWorkers: 3,
  projects: [
    {
      ...shared,
      displayName: 'package',
      testMatch: ['<rootDir>/test/package/*.test.ts'],
    },
    { ...shared, displayName: 'pure', testMatch: ['<rootDir>/test/pure/**/*.test.ts'] },
    {
      ...shared,
      displayName: 'sandbox',
      testMatch: ['<rootDir>/test/sandbox/**/*.test.ts'],
      moduleNameMapper: {
        'client-node/dist/config\\.js$': '<rootDir>/test/support/kubeconfig-library.ts',
        ...shared.moduleNameMapper,
      },
      globalSetup: '<rootDir>/test/support/start.js',
      globalTeardown: '<rootDir>/test/support/stop.js',
    },
  ],
};
