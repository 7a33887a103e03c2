import { TestEnvironment } from 'jest-environment-node';

/**
 * Lets tests load the built package outside jest's module system. That is quicker, since it is loaded once for all
 * files, and jest refuses a lazy `import()` in one concurrent test once another has ended.
 */
export default class Environment extends TestEnvironment {
  async setup() {
    await super.setup();
    this.global.importNatively = (specifier) => import(specifier);
    // What is loaded that way sees the real environment, and not the copy that jest gives each test file.
    this.global.setNativeEnv = (settings) => void Object.assign(process.env, settings);
  }
}
