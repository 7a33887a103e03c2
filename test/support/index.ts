export * from './delayed.js';
export * from './git.js';
export * from './objects.js';
export * from './processes.js';
export * from './sandbox.js';
export * from './waiting.js';
