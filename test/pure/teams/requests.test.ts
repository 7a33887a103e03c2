import { expect, test } from '@jest/globals';
import { workflowIdOf } from '../../../src/client/runs.js';
import { parseRequest, releaseIn, splitPayload } from '../../../src/engine/request.js';
import { shortDigest } from '../../../src/plan/names.js';
import { checkApproval, readApproval } from '../../../src/workflows/approval-rules.js';
import { plan } from '../../support/objects.js';

const release = { name: 'app', namespace: 'shop' };
const resource = plan('shop', []);

function read(verb, payload, second) {
  const { target, options } = splitPayload(verb, payload, second);
  return parseRequest(verb, target, options);
}

test.each([
  ['deploy', { resource, options: { dryRun: true } }],
  ['deploy', { resource: JSON.stringify(resource), options: { dryRun: true } }],
  ['rollback', { ...release, dryRun: true }],
  ['destroy', { ...release, dryRun: true }],
])('%s takes %j', (verb, payload) => {
  expect(read(verb, payload)).toEqual({ verb, release, options: { dryRun: true } });
});

test.each([
  ['deploy', resource, { dryRun: true }, 'a workflow takes one argument; options are given as'],
  ['deploy', { resource, dryRun: true }, undefined, 'dryRun: unknown field; options are given as'],
  ['deploy', { ...resource, dryRun: true }, undefined, 'dryRun: is no part of a resource'],
  ['deploy', { ...resource, options: { dryRun: true } }, undefined, 'options: is no part of a resource'],
  ['deploy', { resource, options: 'dryRun' }, undefined, 'options'],
  ['destroy', { ...release, dryrun: true }, undefined, 'did you mean "dryRun"'],
  ['destroy', { ...release, options: { dryRun: true } }, undefined, 'options.options'],
  ['rollback', { ...release, revision: 1 }, { dryRun: true }, 'put the options beside'],
])('%s refuses %j and %j, and still knows the release', (verb, first, second, message) => {
  expect(() => read(verb, first, second)).toThrow(message);
  expect(releaseIn(verb, first)).toEqual(release);
});

test("a workflow's ID is made as the first release made it, whoever starts it", () => {
  const given = {
    by: 'someone',
    note: 'why',
    commit: 'abc',
    adopt: true,
    params: { tag: '2' },
    unfix: ['a'],
    timeout: '1m',
  };
  const start = { ...parseRequest('deploy', resource, given), target: resource };
  const args = [resource, { timeout: '1m', unfix: ['a'], params: { tag: '2' }, adopt: true }];
  expect(workflowIdOf(start, 'queue')).toBe(`shop.app.deploy.${shortDigest(JSON.stringify(['queue', args]))}`);
});

const gates = { revision: 3, steps: ['canary', 'rest'], gated: ['rest'] };

test.each([
  ['rets', 'no step named "rets"; these ask for approval: rest'],
  [{ step: 'rest', revision: 2 }, 'is for revision 2, but the run is of revision 3'],
  [{ step: 'rest', revison: 2 }, 'has no field "revison"'],
  [{ step: 'rest', revision: '3' }, 'revision must be a whole number'],
  [{ step: 'rest', comment: 'x'.repeat(1001) }, 'at most 1000 characters'],
  [['rest'], "an approval takes a step's name"],
  [undefined, 'no step is waiting'],
])('an approval of %j is refused', (given, message) => {
  expect(() => checkApproval(readApproval(given), gates, [])).toThrow(message);
});
