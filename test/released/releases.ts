import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';

/** Each released version has a folder of fixtures, named after its commit. */
export const RELEASES = readdirSync('test/released', { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name);

export const fixtureOf = (release, name = '') => `test/released/${release}/${name}`;

/** The releases that have a fixture. The first had fewer features. */
export const releasesWith = (name) => RELEASES.filter((release) => existsSync(fixtureOf(release, name)));

/** Large fixtures are gzipped. */
export function readFixture(release, name) {
  const bytes = readFileSync(fixtureOf(release, name));
  return (name.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString();
}

/** Encrypts the histories whose names begin with "encrypted". It protects nothing. */
export const FIXTURE_KEY = Buffer.alloc(32, 'fixture').toString('base64');

/** The input of a feature, as `files`, and the `objects` that its deploy left. */
export function storedBy(release, feature) {
  const name = readdirSync(fixtureOf(release, 'stored')).find((each) => each.startsWith(`${feature}.`));
  return JSON.parse(readFixture(release, `stored/${name}`));
}
