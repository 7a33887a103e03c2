import { expect, test } from '@jest/globals';
import { isAllowed } from '../../../src/engine/checks/requests.js';
import {
  delayMsOf,
  hasFailed,
  hasPassed,
  NO_MEASUREMENTS,
  passesNeeded,
  withMeasurement,
} from '../../../src/engine/model/tally.js';
import { checkProblems } from '../../../src/plan/checks.js';
import { faultInPass, judgeReply } from '../../../src/readiness/index.js';

const reply = (body, status = 200) => ({
  status,
  headers: { 'x-version': '2' },
  body: typeof body === 'string' ? body : JSON.stringify(body),
});
const result = (resultType, result) => reply({ status: 'success', data: { resultType, result } });
const vector = (...values) =>
  result(
    'vector',
    values.map((value, pod) => ({ metric: { pod: `web-${pod}` }, value: [1, value] })),
  );

const partial = (marks) => reply({ ...JSON.parse(vector('0').body), ...marks });

test.each([
  ['value < 0.01', vector('0'), 'passed', 'value 0'],
  ['value < 1', vector('0.5'), 'passed', 'value 0.5'],
  ['value == 1.0', result('scalar', [1, '1']), 'passed', 'value 1'],
  ['value < 0.01', vector('0.2'), 'failed', 'value < 0.01 is false for value 0.2'],
  ['value < 0.01', vector(), 'no data', 'no series'],
  ['!(value > 0.01)', vector('NaN'), 'no data', 'value NaN'],
  ['value > 0.99', vector('+Inf'), 'no data', 'value +Inf'],
  ['value < 0.01', vector('+Inf'), 'failed', 'value +Inf'],
  ['value < 0.01', vector('0', '0.5', '0'), 'failed', '{"pod":"web-1"} (1 of 3 series)'],
  ['value < 0.01', vector('0', 'NaN'), 'no data', 'web-1'],
  ['value < 0.01', vector('NaN', '1'), 'failed', 'web-1'],
  ['value < 1 || labels.pod == "web-0"', vector('5', '0'), 'passed', '2 of 2 series'],
  ['value', vector('1'), 'failed', 'neither true nor false'],
  ['true', result('matrix', []), 'failed', 'no instant vector'],
  ['true', reply('<html>Sign in</html>'), 'failed', 'Sign in'],
  ['true', reply({ status: 'error', error: 'parse error' }, 400), 'failed', 'parse error'],
  ['value < 1', partial({ warnings: ['store eu is down'] }), 'unreachable', 'partial: store eu is down'],
  ['value < 1', partial({ isPartial: true }), 'unreachable', 'partial'],
  ['value > 1', partial({ warnings: ['store eu is down'] }), 'failed', 'value 0'],
  ['value < 1', partial({ warnings: ['PromQL info: metric might not be a counter'] }), 'passed', 'value 0'],
  ['true', reply('', 503), 'unreachable', 'status 503'],
])('Prometheus: %s (%#)', (pass, answer, outcome, seen) => {
  const { value, isUnclear, ...verdict } = judgeReply({ prometheus: {}, pass }, answer);
  expect(verdict).toEqual({ outcome, seen: expect.stringContaining(seen) });
});

test('a measurement has the value of the series that decided it', () => {
  expect(judgeReply({ prometheus: {}, pass: 'value < 0.01' }, vector('0', '0.5', '0')).value).toBe(0.5);
});

test.each([
  [undefined, reply('', 204), 'passed'],
  [undefined, reply('', 302), 'failed'],
  ['status == 404', reply('', 404), 'passed'],
  ['json.ok && headers["x-version"] == "2"', reply({ ok: true }), 'passed'],
  ['json.ok', reply('not JSON'), 'failed'],
  ['body.contains("well")', reply('all is well'), 'passed'],
])('HTTP: %s (%#)', (pass, answer, outcome) => {
  expect(judgeReply({ http: {}, pass }, answer).outcome).toBe(outcome);
});

test("each kind's CEL knows only its own variables", () => {
  expect(faultInPass({ http: {}, pass: 'value < 1' })).toContain('value');
  expect(faultInPass({ prometheus: {}, pass: 'value < 1' })).toBeUndefined();
});

test.each([
  [{}, 1],
  [{ for: '10m' }, 21],
  [{ for: '5s' }, 2],
  [{ for: '10s', every: '3s' }, 5],
])('%j needs %d passes', (check, passes) => expect(passesNeeded(check)).toBe(passes));

test.each([
  ['up', 0],
  ['rate(a[1m]) / rate(b[ 1h30m ])', 5400],
  ['max_over_time(rate(a[30s])[10m:1m])', 600],
  ['a{path=~"[5m]", b=\'[1d]\'} # [1w]', 0],
  ['rate(a[90])', 90],
])('the first measurement of %s is after %d s, unless the check says otherwise', (query, seconds) => {
  expect(delayMsOf({ prometheus: { query } })).toBe(seconds * 1000);
  expect(delayMsOf({ prometheus: { query }, after: '0s' })).toBe(0);
});

const OUTCOMES = { P: 'passed', F: 'failed', N: 'no data', U: 'unreachable' };

test.each([
  [{}, 'P', 'passed'],
  [{}, 'N', 'failed'],
  [{}, 'U', 'failed'],
  [{ onNoData: 'pass' }, 'N', 'passed'],
  [{ onNoData: 'pass' }, 'U', 'failed'],
  [{ onUnreachable: 'pass' }, 'U', 'passed'],
  [{ maxFailures: 2 }, 'FF', 'open'],
  [{ maxFailures: 2 }, 'FFP', 'passed'],
  [{ maxFailures: 2 }, 'FFF', 'failed'],
  [{ for: '1m', maxFailures: 1 }, 'PFP', 'open'],
  [{ for: '1m', maxFailures: 1 }, 'PFPP', 'passed'],
  [{ for: '1m', maxFailures: 1 }, 'FPPF', 'failed'],
  [{ for: '1m', maxFailures: 1 }, 'FPPPF', 'passed'],
])('%j after %s is %s, however far apart the measurements lie', (check, letters, expected) => {
  const tally = [...letters].reduce(
    (so, letter, day) => withMeasurement(check, so, { outcome: OUTCOMES[letter], seen: '' }, day * 86_400_000),
    NO_MEASUREMENTS,
  );
  expect(hasFailed(check, tally) ? 'failed' : hasPassed(check, tally) ? 'passed' : 'open').toBe(expected);
});

test.each([
  ['https://metrics.example/team', true],
  ['https://METRICS.example:443/team/api?x=1', true],
  ['https://metrics.example/teammate', false],
  ['https://metrics.example/team/../admin', false],
  ['https://metrics.example/team/%2e%2e/admin', false],
  ['https://metrics.example/team/..%2fadmin', false],
  ['https://metrics.example.other.example/team', false],
  ['https://metrics.example@other.example/team', false],
  ['https://metrics.example:8443/team', false],
  ['http://metrics.example/team', false],
  ['metrics', false],
])('%s is allowed: %s', (url, expected) => expect(isAllowed(url, ['https://metrics.example/team'])).toBe(expected));

const web = { service: 'web', port: 80 };

test.each([
  [{}, 'either http or prometheus'],
  [{ http: {} }, 'either url or service'],
  [{ http: { service: 'web' } }, 'is required with service'],
  [{ http: { url: 'web/health' } }, 'must start with http'],
  [{ http: { url: 'http://me:secret@web' } }, 'must hold no credentials'],
  [{ http: { url: 'http://web', path: '/health' } }, 'goes with service'],
  [{ http: { ...web, headers: { 'Impersonate-User': 'admin' } } }, "API server's proxy"],
  [{ http: web, every: '0s' }, 'at least 100ms'],
  [{ prometheus: { ...web, query: 'up' } }, 'is required, such as'],
])('%j is refused', (check, message) => {
  expect([...checkProblems({ checks: [{ name: 'a', ...check }] })]).toMatchObject([
    { message: expect.stringContaining(message) },
  ]);
});
