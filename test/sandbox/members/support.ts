import { expect } from '@jest/globals';
import {
  client,
  eventually,
  list,
  observe,
  plan,
  setPodRules,
  statefulSet,
  step,
  unique,
} from '../../support/index.js';

const GATES = [
  'isLeader',
  'mayStop',
  'beforeStop',
  'recovered',
  'beforeAdd',
  'beforeRemove',
  'mayRemove',
  'cancelRemove',
];
export const gate = (name, more = {}) => ({ exec: [name, '${member.name}'], ...more });
export const EVERY_GATE = {
  ...Object.fromEntries(GATES.map((name) => [name, gate(name)])),
  beforeRemove: gate('beforeRemove', { in: 'peer' }),
};

export const claimTemplate = (storage, storageClassName?) => ({
  metadata: { name: 'data' },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } }, storageClassName },
});

/** A release with the StatefulSet `db`, whose simulated commands answer as they are told. */
export async function system({
  members = EVERY_GATE,
  leader = 'db-1',
  more = {},
  spec = {},
  objects,
  others = [],
} = {}) {
  const namespace = unique();
  const release = { name: 'app', namespace };
  const planOf = (version, replicas = 3, overrides = {}) =>
    plan(namespace, [
      step(
        'db',
        objects?.(version, replicas) ?? [
          statefulSet('db', { image: `db:${version}`, spec: { replicas, ...spec } }),
          ...others,
        ],
        { members: members ?? undefined, ...more, ...overrides },
      ),
    ]);
  /** `refused` are patterns of commands that fail, and `rules` are for the pods. */
  const tell = ({ leads = leader, refused = [], rules = [] } = {}) => {
    const commands = [
      ...refused.map((each) => (typeof each === 'string' ? { match: `^${each}`, output: 'not now' } : each)),
      { match: `^isLeader (?!${leads}$)` },
    ];
    return setPodRules(
      namespace,
      [...rules, { match: '' }].map((rule) => ({ ...rule, commands })),
    );
  };
  await tell();
  await client.deploy(planOf(1));
  const observer = await observe(namespace, ['Pod', 'Event']);
  let told = 0;

  /** What has happened since the last call: commands, and pods that were told to stop. A command that is repeated counts once. */
  async function story({ without = /^isLeader/ } = {}) {
    const stopped = new Set();
    const all = (await observer.events()).flatMap(({ kind, type, name, object }) => {
      if (kind === 'Event')
        return type === 'ADDED' && object.reason === 'Exec'
          ? object.message.replace(
              /:.*/,
              object.message.includes(` ${object.involvedObject.name}:`) ? '' : ' in a peer',
            )
          : [];
      const { uid, deletionTimestamp, labels } = object.metadata;
      if (!deletionTimestamp || stopped.has(uid)) return [];
      stopped.add(uid);
      return `stop ${labels['pod-template-hash'] ? labels.app : name}`;
    });
    const lines = all.slice(told).filter((line) => !without.test(line));
    told = all.length;
    return lines.filter((line, at) => line.startsWith('stop') || line !== lines[at - 1]);
  }
  const stops = () => story({ without: /^(?!stop)/ }).then((lines) => lines.map((line) => line.slice(5)));
  const versions = async () =>
    (await list('Pod', namespace))
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .map(({ spec }) => Number(spec.containers[0].image.split(':')[1]));
  return { namespace, release, planOf, tell, story, stops, versions };
}

export const waitsFor = (run, reason) =>
  eventually(async () => expect((await run.progress()).steps.find(({ name }) => name === 'db').reason).toMatch(reason));
