// What the lab holds, for the code that builds it and the tests that use it.

export const LAB = '/run/lab';
export const GATEWAY = '10.77.0.1';

export const NODES = [1, 2, 3].map((number) => ({
  name: `node${number}`,
  address: `10.77.0.1${number}`,
  podRange: `10.78.${number}.0/24`,
  home: `${LAB}/node${number}`,
}));

/** Every node has these loop devices under /dev. No real disk goes by such a name. */
export const DISKS = { cluster: 'lab0', spare: 'lab1' };

/** A node's own loopback, where nothing listens: a pull is refused at once, and asks nobody else. */
export const REGISTRY = '127.0.0.1:5000';
export const IMAGES = { v1: `${REGISTRY}/curve:v1`, v2: `${REGISTRY}/curve:v2` };

/** The second image differs from the first by this line, at the end of mds's template. */
export const V2_SETTING = 'mds.release=v2';
