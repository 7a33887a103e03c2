import { expect, test } from '@jest/globals';
import pLimit from 'p-limit';
import { Life, pointsOf } from './life.js';
import { MEMBERS_LIFE, MEMBERS_RESULTS } from './members-life.js';
import { ROLLOUT_LIFE, ROLLOUT_RESULTS } from './rollout-life.js';
import { RENEWAL } from './writes.js';

/** The points are dealt among this many releases. More of them leave fewer kills to each, and take longer. */
const LIVES = Number(process.env.KILLS_LIVES ?? 12);
const AT_ONCE = Number(process.env.KILLS_AT_ONCE ?? 3);
const ONLY = new RegExp(process.env.KILLS_ONLY ?? '');

const say = (line) => process.stderr.write(`${line}\n`);

test.each([
  [
    'a Curve deploy, upgrade, rollback and destroy',
    {},
    [{ revision: 1 }, { revision: 2 }, { revision: 3 }, { found: true }],
  ],
  ['a Rollout and its undo', ROLLOUT_LIFE, ROLLOUT_RESULTS],
  ['members that are added, restarted, grown and removed', MEMBERS_LIFE, MEMBERS_RESULTS],
])('a kill before and after every write of %s changes nothing', async (_, scenario, results) => {
  const undisturbed = await new Life().live(scenario);
  expect(Object.values(undisturbed.outcomes).map(({ result }) => result)).toMatchObject(results);
  const points = pointsOf(undisturbed).filter((point) => ONLY.test(point));
  expect(points).not.toEqual([]);
  for (const operation of Object.keys(undisturbed.outcomes))
    say(`${operation}: ${points.filter((point) => point.split(/[ :-]/)[1] === operation).length} kill points`);

  const renewals = Object.keys(undisturbed.outcomes).map(
    (operation) => `${operation}${scenario.suffixes?.[0] ?? ''}: ${RENEWAL}`,
  );
  const faults = [];
  const recoveries = [];
  const hands = Array.from({ length: LIVES }, (_, hand) => points.filter((_, at) => at % LIVES === hand));
  const play = async (hand, number) => {
    const life = await new Life((point) => hand.includes(point) || point.endsWith(renewals[number])).live({
      ...scenario,
      workers: 2,
    });
    recoveries.push(...life.recoveries);
    try {
      expect(life.outcomes).toEqual(undisturbed.outcomes);
      expect(hand.filter((point) => !life.killed.has(point))).toEqual([]);
      say(`Release ${number + 1} of ${LIVES} ended as the undisturbed one, after ${life.kills} kills`);
    } catch (error) {
      faults.push(number + 1);
      say(`Release ${number + 1} differs. It was to be killed\n  ${hand.join('\n  ')}\n${error.message}`);
    }
  };
  const limit = pLimit(AT_ONCE);
  await Promise.all(hands.map((hand, number) => limit(play, hand, number)));

  recoveries.sort((a, b) => a - b);
  const at = (share) => `${(recoveries[Math.floor(share * (recoveries.length - 1))] / 1000).toFixed(1)} s`;
  say(`${recoveries.length} recoveries: median ${at(0.5)}, 90th percentile ${at(0.9)}, longest ${at(1)}`);
  expect(faults).toEqual([]);
});
