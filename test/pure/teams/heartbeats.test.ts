import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { Heartbeats } from '../../../src/activities/heartbeats.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

function waiting(pace, isTiming = false) {
  const heartbeat = jest.fn();
  const heartbeats = new Heartbeats({ heartbeat }, pace);
  heartbeats.report({ reason: 'not ready' }, isTiming);
  return { sent: () => heartbeat.mock.calls.length, hasEnded: () => heartbeats.firstMinute.signal.aborted };
}

test('a day of waiting takes fewer than 5,000 heartbeats', async () => {
  const first = waiting({ phase: 'first-minute' });
  jest.advanceTimersByTime(59_500);
  expect(first.hasEnded()).toBe(false);
  jest.advanceTimersByTime(500);
  expect(first.hasEnded()).toBe(true);
  jest.clearAllTimers();

  const long = waiting({ phase: 'long', isToStop: () => Promise.resolve(false) });
  await jest.advanceTimersByTimeAsync(600_000);
  expect(long.sent()).toBeGreaterThan(0);
  expect(first.sent() + long.sent() * 6 * 24).toBeLessThan(5000);
});

test('a long wait heartbeats within a second once Temporal wants it to stop', async () => {
  let isToStop = false;
  const { sent } = waiting({ phase: 'long', isToStop: () => Promise.resolve(isToStop) });
  await jest.advanceTimersByTimeAsync(5000);
  expect(sent()).toBe(1);
  isToStop = true;
  await jest.advanceTimersByTimeAsync(500);
  expect(sent()).toBe(2);
});

test("a wait that times a pod's grace is not cut short at the minute, and one without a phase never is", () => {
  const [timing, unphased] = [waiting({ phase: 'first-minute' }, true), waiting({})];
  jest.advanceTimersByTime(120_000);
  expect(timing.hasEnded()).toBe(false);
  jest.advanceTimersByTime(180_000);
  expect([timing.hasEnded(), unphased.hasEnded()]).toEqual([true, false]);
});
