import { describe, expect, test } from '@jest/globals';
import { TooCostly } from '../../../src/cel/cost.js';
import { Expressions } from '../../../src/cel/expressions.js';
import { checkExpression, evaluate, judge } from '../../../src/readiness/index.js';
import { condition, line, object } from './support.js';

const database = (status, metadata) => object('example.com/v1', 'Database', { status, metadata });

describe('an expression', () => {
  const subject = database({
    members: 3,
    load: 0.5,
    constructor: 'mine',
    ports: [{ port: 80 }],
    conditions: [condition('Synced', 'True')],
  });

  test.each([
    ['self.status.members + 1', 4],
    ['self.status.members / 2', 1],
    ['self.status.members * self.status.load', 1.5],
    ['self.status.members >= 2.5 && self.status.load < 1', true],
    ['self.status.constructor', 'mine'],
    ['self.status.ports', [{ port: 80 }]],
    ['self.metadata.name + ":" + string(self.status.ports[0].port)', 'db:80'],
    ['self.status.conditions.exists(c, c.type == "Synced" && c.status == "True")', true],
    ['has(self.status.phase)', false],
    ['self.status.?phase.orValue("none")', 'none'],
    ['self.status.?phase', null],
    ['{"n": self.status.members}', { n: 3 }],
    ['timestamp("2025-01-01T00:00:00Z")', '2025-01-01T00:00:00.000Z'],
    ['9007199254740993', '9007199254740993'],
  ])('%s gives %j', (source, value) => {
    expect(checkExpression(source)).toBeUndefined();
    expect(evaluate(source, subject)).toEqual(value);
  });

  test.each(['self.status.phase = "Up"', 'self.status.(', 'status.phase == "Up"', 'self.nothing()', '1 + "a"'])(
    '%s is refused in one line',
    (source) => expect(checkExpression(source)).toMatch(/^.+$/),
  );
});

describe('matches', () => {
  const subject = database({
    text: 'waiting for the database to accept connections on its port.',
    pattern: 'data.ase',
  });

  test.each([
    ['self.status.text.matches("^([a-z]+ ?)+$")', false],
    ['self.status.text.matches("database")', true],
    ['self.status.text.matches("(?i)^WAITING[[:space:]]")', true],
    ['self.status.text.matches(self.status.pattern)', true],
    ['matches(self.status.text, "^port")', false],
    ['["a", "b"].exists(each, each.matches("b"))', true],
  ])('%s is %j', (source, value) => {
    expect(checkExpression(source)).toBeUndefined();
    expect(evaluate(source, subject)).toBe(value);
  });

  test.each([
    ['"a".matches("(?=a)")', 'unsupported Perl syntax'],
    ['"a".matches("(")', 'missing closing )'],
    ['[1].matches("a")', 'takes a string'],
    [`"a".matches("${'a'.repeat(1001)}")`, '1000 characters at most'],
  ])('%.30s is refused before it runs', (source, cause) => expect(checkExpression(source)).toContain(cause));
});

describe('the cost limit', () => {
  const items = Array.from({ length: 2000 }, (_, index) => ({ name: `item-${index}`, ok: true }));
  const subject = database({ items, text: 'a'.repeat(500_000), digits: '1'.repeat(50_000) });
  const doubling = (first, twice, last) =>
    `cel.bind(v, ${first}, ${`cel.bind(v, ${twice}, `.repeat(50)}${last}${')'.repeat(51)}`;
  const nested = (inner) => `self.status.items.all(a, self.status.items.all(b, ${inner}))`;

  test.each([
    ['nested loops', nested('a.ok')],
    ['loops over errors', nested('a.missing')],
    ['an error that CEL would absorb', `${nested('a.ok')} || true`],
    ['time zones', 'self.status.items.all(a, timestamp(0).getHours("Europe/Paris") == 1)'],
    ['a string that doubles', doubling('"ab"', 'v + v', 'size(v)')],
    ['a list that doubles', doubling('[1]', 'v + v', 'size(v)')],
    ['a comparison of shared parts', doubling('dyn(1)', 'dyn([v, v])', 'v == v')],
    ['a result of shared parts', doubling('dyn(1)', 'dyn({"a": v, "b": v})', 'v')],
    ['a long separator', 'self.status.text.split("").join(self.status.text)'],
    ['a search for a long text', 'self.status.text.lastIndexOf(self.status.text.substring(250000) + "b")'],
    ['a long duration', 'duration(self.status.digits)'],
    ['a large pattern on a long text', 'self.status.text.matches("(a?){1000}b")'],
    ['many patterns', 'self.status.items.all(a, !"b".matches(a.name + "{1000}"))'],
  ])('stops %s, each time', (_, source) => {
    expect(() => evaluate(source, subject)).toThrow(TooCostly);
    expect(() => evaluate(source, subject)).toThrow(TooCostly);
  });

  test.each([
    'self.status.items.all(a, has(self.status.text) && a.name.matches("^item-[0-9]+$"))',
    'self.status.items.filter(a, self.?status.orValue({}).items[0].ok).size() == 2000',
    'self.status.text.matches("^a+$") && !self.status.text.contains("needle")',
  ])('allows %s', (source) => expect(evaluate(source, subject)).toBe(true));

  test.each(['ready', 'failed'])('fails the step whose %s passes it', (field) => {
    expect(line(judge(subject, { [field]: nested('!a.ok == false') }))).toMatch(/^failed: .*more than the limit/);
  });
});

test('expressions may have other variables than self', () => {
  const expressions = new Expressions({ params: 'map', status: 'int' });
  expect(expressions.evaluate('params.env == "prod" && status == 200', { params: { env: 'prod' }, status: 200 })).toBe(
    true,
  );
  expect(expressions.check('self.status')).toMatch('Unknown variable: self');
});

describe('a rule', () => {
  const rule = { ready: 'self.status.phase == "Up"', failed: 'self.status.phase == "Down"' };

  test.each([
    [{ phase: 'Up' }, 'ready: `self.status.phase == "Up"` is true'],
    [{ phase: 'Down' }, 'failed: `self.status.phase == "Down"` is true'],
    [{ phase: 'Starting' }, 'waiting: `self.status.phase == "Up"` is not yet true'],
    [undefined, /^waiting: .* has no value yet: .*status/],
    [{ phase: 'Up', observedGeneration: 1 }, /^waiting: .*generation 2/],
    [{ phase: 'Down', observedGeneration: 1 }, /^waiting: .*generation 2/],
  ])('judges the status %j', (status, verdict) => expect(line(judge(database(status), rule))).toMatch(verdict));

  test('fails rather than passes if both conditions hold', () => {
    expect(judge(database({}), { ready: 'true', failed: 'true' }).state).toBe('failed');
  });

  test('does not pass an object that is being deleted', () => {
    expect(line(judge(database({}, { deletionTimestamp: 'now' }), { ready: 'true' }))).toBe('waiting: being deleted');
  });

  test('leaves readiness to the built-in rule if it names only a failure', () => {
    const starting = database({ conditions: [condition('Ready', 'False')] });
    expect(line(judge(starting, { failed: rule.failed }))).toBe('waiting: Ready is False');
  });

  test('fails at once if it does not give true or false', () => {
    expect(line(judge(database({ phase: 'Up' }), { ready: 'self.status.phase' }))).toMatch(/^failed: .*type string/);
  });
});
