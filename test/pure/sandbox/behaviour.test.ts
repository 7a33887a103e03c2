import { describe, expect, test } from '@jest/globals';
import { behaviourOf } from '../../../src/sandbox/nodes/behaviour.js';
import { isImageName, obstaclesOf } from '../../../src/sandbox/nodes/obstacles.js';
import { podWith } from './pods.js';

const namespaceWith = (rules) => ({
  metadata: { name: 'shop', annotations: { 'sandbox.falsework.dev/pods': JSON.stringify(rules) } },
});

describe("a namespace's rules", () => {
  test('apply by the first match, under the annotations of the pod', () => {
    const namespace = namespaceWith([
      { match: '^db', fail: 'pull' },
      { match: '^web', hold: true, readyAfter: '1s' },
      { match: '', fail: 'crash' },
    ]);
    const expected = { container: 'main', hold: false, readyAfter: 1000 };
    expect(behaviourOf(podWith({ hold: 'false' }), namespace)).toEqual(expected);
  });

  test('pick the container by its image', () => {
    const pod = podWith({}, { initContainers: [{ name: 'init', image: 'setup:2' }] });
    const rule = (image) => namespaceWith([{ match: '', image, fail: 'crash' }]);
    expect(behaviourOf(pod, rule(':2$'))).toEqual({ container: 'init', fail: 'crash' });
    expect(behaviourOf(pod, rule(':3$'))).toEqual({ container: 'main' });
  });

  test.each([
    [{ match: '(' }, /pods\[0\]\.match: Invalid regular expression/],
    [{ match: '', holds: true }, /pods\[0\]: Unrecognized key: "holds"/],
  ])('are refused with the place of the fault: %j', (rule, problem) => {
    expect(behaviourOf(podWith(), namespaceWith([rule])).problem).toMatch(problem);
  });
});

describe('an image name', () => {
  test.each(['nginx', 'a/b_c:1.2-X', 'Host.example:5000/a/b', `a:1@sha256:${'0'.repeat(64)}`])('may be %s', (name) =>
    expect(isImageName(name)).toBe(true),
  );

  test.each(['Nginx', 'a b', 'a::1', 'a:', '${image}', 'a@sha256:12', 'a//b'])('may not be %s', (name) =>
    expect(isImageName(name)).toBe(false),
  );
});

describe("a pod's references", () => {
  const keysOf = async (kind, name) => (name === 'there' ? ['key'] : undefined);
  const withEnvironment = async (fields) => {
    const pod = podWith({}, { containers: [{ name: 'main', ...fields }] });
    return (await obstaclesOf(pod, keysOf)).environment.get('main');
  };
  const withVolume = async (source, volumeMounts = [{ name: 'v' }]) => {
    const pod = podWith({}, { containers: [{ name: 'main', volumeMounts }], volumes: [{ name: 'v', ...source }] });
    return (await obstaclesOf(pod, keysOf)).mounts;
  };

  test('hold up a container that lacks a source or a key', async () => {
    const key = (secretKeyRef) => ({ env: [{ name: 'A', valueFrom: { secretKeyRef } }] });
    expect(await withEnvironment({ envFrom: [{ configMapRef: { name: 'gone' } }] })).toBe('configmap "gone" not found');
    expect(await withEnvironment(key({ name: 'there', key: 'x' }))).toBe("couldn't find key x in Secret shop/there");
    expect(await withEnvironment(key({ name: 'there', key: 'key' }))).toBeUndefined();
    expect(await withEnvironment(key({ name: 'gone', key: 'x', optional: true }))).toBeUndefined();
  });

  test('hold up a volume, if a container mounts it', async () => {
    const projected = { sources: [{ configMap: { name: 'there', items: [{ key: 'x' }] } }] };
    expect(await withVolume({ secret: { secretName: 'gone' } })).toEqual([
      'MountVolume.SetUp failed for volume "v" : secret "gone" not found',
    ]);
    expect(await withVolume({ projected })).toEqual([expect.stringContaining('non-existent config key: x')]);
    expect(await withVolume({ secret: { secretName: 'gone' } }, [])).toEqual([]);
  });
});
