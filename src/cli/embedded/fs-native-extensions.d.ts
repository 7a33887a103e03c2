// The package is pinned to a version without types, because 1.6.0 crashes Node 20 as it loads.
declare module 'fs-native-extensions' {
  export function tryLock(descriptor: number, options?: { shared?: boolean }): boolean;
}
