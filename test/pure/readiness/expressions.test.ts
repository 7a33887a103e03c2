import { describe, expect, test } from '@jest/globals';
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
