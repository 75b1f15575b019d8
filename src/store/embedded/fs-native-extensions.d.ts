// Held at 1.5, which ships no types: 1.6.0 crashes Node 20 as it loads.
declare module 'fs-native-extensions' {
  /** Takes an exclusive lock on an open file. Returns false if it is held through another descriptor. */
  export function tryLock(descriptor: number): boolean;
}
