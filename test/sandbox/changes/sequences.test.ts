import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import {
  claim,
  client,
  configMap,
  deployment,
  failureOf,
  get,
  list,
  names,
  plan,
  secret,
  service,
  step,
  unique,
} from '../../support/index.js';

const MAKERS = {
  ConfigMap: (name, version) => configMap(name, { version }),
  Secret: (name, version) => secret(name, { version }),
  Service: (name, version) => service(name, { ports: [{ port: Number(version) }] }),
  Deployment: (name, version) => deployment(name, { image: `app:${version}` }),
  PersistentVolumeClaim: (name) => claim(name),
};
const KINDS = Object.keys(MAKERS);

const part = fc.record({
  kind: fc.constantFrom(...KINDS),
  name: fc.constantFrom('a', 'b'),
  version: fc.constantFrom('1', '2'),
  stage: fc.nat(2),
});
const parts = fc.uniqueArray(part, { selector: ({ kind, name }) => kind + name, minLength: 1, maxLength: 6 });
const move = fc.oneof(
  { weight: 3, arbitrary: fc.record({ type: fc.constant('deploy'), parts }) },
  { weight: 2, arbitrary: fc.record({ type: fc.constant('fail'), parts, failAfter: fc.nat(2) }) },
  { weight: 2, arbitrary: fc.record({ type: fc.constant('rollback') }) },
);

function planOf(namespace, { parts, failAfter }) {
  const failure = step('failure', [configMap('failure')], { readiness: [{ failed: 'true' }] });
  const steps = [0, 1, 2].flatMap((stage) => {
    const objects = parts
      .filter((each) => each.stage === stage)
      .map(({ kind, name, version }) => MAKERS[kind](name, version));
    return [
      ...(objects.length > 0 ? [step(`stage-${stage}`, objects)] : []),
      ...(stage === failAfter ? [failure] : []),
    ];
  });
  const helper = step('helper', [configMap('helper')], { temporary: true });
  return plan(
    namespace,
    [helper, ...steps].map((each, index, all) => ({ ...each, needs: index > 0 ? [all[index - 1].name] : [] })),
  );
}

async function expectExactly(namespace, wanted, claims) {
  for (const kind of KINDS) {
    const expected =
      kind === 'PersistentVolumeClaim'
        ? [...claims]
        : wanted.filter((each) => each.kind === kind).map(({ name }) => name);
    expect([kind, await names(kind, namespace)]).toEqual([kind, expected.sort()]);
  }
  for (const { kind, name, version } of wanted) {
    const { stringData, ...manifest } = MAKERS[kind](name, version);
    expect(await get(kind, namespace, name)).toMatchObject(
      stringData ? { data: { version: btoa(version) } } : manifest,
    );
  }
  expect(await list('Lease', namespace)).toEqual([]);
}

async function play(moves) {
  const namespace = unique();
  const release = { name: 'app', namespace };
  const revisions = [];
  const claims = new Set();
  for (const each of moves) {
    const target = each.type === 'rollback' ? revisions.slice(0, -1).findLast(({ isGood }) => isGood) : each;
    if (!target) {
      expect((await failureOf(client.rollback(release))).name).toBe('InvalidInput');
      continue;
    }
    const reached = target.parts.filter(({ stage }) => stage <= (each.failAfter ?? 2));
    for (const { kind, name } of reached) if (kind === 'PersistentVolumeClaim') claims.add(name);
    const running =
      each.type === 'rollback'
        ? client.rollback(release)
        : client.deploy(planOf(namespace, each), { allowMassPrune: true });
    if (each.type === 'fail') {
      expect((await failureOf(running)).name).toBe('StepFailed');
      revisions.push({ isGood: false });
    } else {
      if ((await running).changed) revisions.push({ isGood: true, parts: target.parts });
      await expectExactly(namespace, target.parts, claims);
    }
  }
}

test.concurrent.each([1, 2, 3, 4])(
  "after each success the cluster holds the Plan's objects, kept claims and nothing else (seed %i)",
  (seed) =>
    fc.assert(fc.asyncProperty(fc.array(move, { minLength: 7, maxLength: 7 }), play), {
      seed,
      numRuns: 2,
      endOnFailure: true,
    }),
);
