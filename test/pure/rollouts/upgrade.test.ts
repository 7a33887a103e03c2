import { expect, test } from '@jest/globals';
import { defaultPayloadConverter } from '@temporalio/common';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { progressOf } from '../../../src/rollouts/rules/progress.js';
import { stateAfter } from '../../../src/rollouts/upgrade.js';
import { readFixture } from '../../released/releases.js';

const decode = async (payload) => (payload ? defaultPayloadConverter.fromPayload(payload) : undefined);
const stateOf = (name) =>
  stateAfter(historyFromJSON(JSON.parse(readFixture('4c3ea2a', `histories/${name}.json`))).events, decode);
const [ready, pending] = [{ state: 'ready', revision: 2 }, { state: 'pending' }];
const rolledBack = { state: 'rolled-back', to: 1, revision: 3 };

test.each([
  ['rollout-open-approval', { phase: 'running', targets: [ready, pending], waves: [{}, { approval: undefined }] }],
  [
    'rollout-open-continued',
    { phase: 'running', targets: [ready, pending], waves: [{ state: 'done' }, { approval: undefined }] },
  ],
  [
    'rollout-open-bake',
    { phase: 'running', targets: [ready, pending], waves: [{ state: 'baking' }, { state: 'pending' }] },
  ],
  [
    'rollout-open-undo',
    {
      phase: 'rolling-back',
      cause: expect.stringMatching(/^target b of wave wave-2: Step migrate failed/),
      targets: [{ undo: { state: 'running' } }, { undo: rolledBack }],
    },
  ],
  ['rollout-approval', { targets: [ready, ready], waves: [{}, { approval: { by: 'admin' } }] }],
  ['rollout-continued', { targets: [ready, ready], waves: [{}, { approval: { by: 'admin' } }] }],
  ['rollout-bake', { phase: 'rolling-back', targets: [{ undo: rolledBack }, pending] }],
  ['rollout-undo', { targets: [{ undo: rolledBack }, { undo: rolledBack }] }],
])('the history %s of 0.2.0 says how far that Rollout had come', async (name, progress) => {
  expect(progressOf(await stateOf(name))).toMatchObject(progress);
});

test('a bake keeps the time that it has been credited with', async () => {
  expect(progressOf(await stateOf('rollout-open-bake')).waves[0].bakedMs).toBeGreaterThan(0);
});
