import { readdirSync } from 'node:fs';

/** Each released version has a folder of fixtures, named after its commit. */
export const RELEASES = readdirSync('test/released', { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name);

export const fixtureOf = (release, name = '') => `test/released/${release}/${name}`;
