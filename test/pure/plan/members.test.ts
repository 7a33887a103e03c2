import { expect, test } from '@jest/globals';
import { forMember, memberProblems } from '../../../src/plan/members.js';

const exec = { exec: ['admin'] };

test.each([
  [{ members: { mayStop: {} } }, 'members.mayStop: give it either exec or http'],
  [{ members: { mayStop: { ...exec, http: { port: 80 } } } }, 'members.mayStop: give it either exec or http'],
  [{ members: { recovered: { ...exec, pass: 'true' } } }, 'members.recovered.pass: goes with http'],
  [{ members: { recovered: { http: { port: 80 }, container: 'a' } } }, 'members.recovered.container: goes with exec'],
  [{ members: { mayStop: { exec: ['a', '${member.nmae}'] } } }, 'members.mayStop.exec.1: ${member.nmae} is unknown'],
  [
    { members: { mayStop: { http: { port: 80, path: '/${member.ip}' } } } },
    'members.mayStop.http.path: ${member.ip} is unknown',
  ],
  [{ members: { cancelRemove: exec } }, 'members.cancelRemove: undoes beforeRemove'],
  [{ members: {}, wait: false }, 'members: each member is waited for'],
  [{ members: {}, temporary: true }, 'members: a temporary or onDestroy step'],
])('%j is refused', (step, expected) => {
  expect([...memberProblems(step)].map(({ path, message }) => `${path.join('.')}: ${message}`)).toEqual([
    expect.stringContaining(expected),
  ]);
});

test('a member is named within one argument', () => {
  expect(forMember('--id=${member.ordinal} of ${member.name}; $HOME', { name: 'db-2', ordinal: 2 })).toBe(
    '--id=2 of db-2; $HOME',
  );
});
