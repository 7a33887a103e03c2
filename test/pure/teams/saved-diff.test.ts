import { expect, test } from '@jest/globals';
import { withoutSecrets, withSecrets } from '../../../src/client/saved-diff.js';
import { readResource } from '../../../src/plan/compile.js';
import { configMap, plan, secret, step } from '../../support/objects.js';

const resourceWith = (password) =>
  plan(
    'shop',
    [
      step('a', [
        secret('keys', { password, pin: '12', token: '${params.token}' }),
        configMap('conf', { url: `db://me:${password}@db` }),
        configMap('by-key', { [password]: 'x' }),
      ]),
    ],
    { parameters: { tag: {}, token: { secret: true }, port: { type: 'integer', secret: true } } },
  );
const resource = resourceWith('literal-password');
const params = { tag: 'v2', token: { decrypted: 'from-sops' }, port: 54321 };
const again = { token: 'from-sops', port: '54321' };

function saved(files = ['plan.yaml']) {
  const reading = readResource(resource, [], params);
  return JSON.parse(
    JSON.stringify({
      ...withoutSecrets({ resource, params, files }, 'salt', reading.compile({}).secrets),
      options: { reviewed: { salt: 'salt' } },
    }),
  );
}
const file = saved();

test('a saved diff holds no secret, and gets each back', async () => {
  expect(JSON.stringify(file.source)).not.toMatch(/literal-password|from-sops|54321|"12"/);
  expect(await withSecrets(file, again, async () => resource)).toEqual({ resource, params: { tag: 'v2', ...again } });
});

test.each([
  [{ port: 54321 }, resource, 'give it again (--set token=VALUE)'],
  [{ ...again, token: 'another' }, resource, 'parameter token is not the value that was reviewed'],
  [{ ...again, tag: 'v3' }, resource, 'takes only its secrets again'],
  [again, resourceWith('another-password'), 'spec.steps[0].objects[0].stringData.password is not the value'],
  [again, plan('shop', []), 'is not the value that was reviewed'],
])('it refuses %j, or other secrets in the files', async (given, reread, message) => {
  await expect(withSecrets(file, given, async () => reread)).rejects.toThrow(message);
});

test('secrets that could not be read again are refused when the diff is saved', () => {
  expect(() => saved([])).toThrow('give it as files, or use secret parameters');
});
