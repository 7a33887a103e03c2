// What every stand-in demands of its arguments and its files.
import { appendFileSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

export const program = basename(process.argv[1]);

process.on('uncaughtException', ({ message }) => {
  console.error(`${program}: ${message}`);
  process.exit(255);
});

/** brpc's own flag, which any of Curve's programs takes. */
const GRACEFUL_QUIT = 'graceful_quit_on_sigterm';

/**
 * As in Curve, a daemon gets its handler for SIGTERM only once it has started in full, and a block daemon only with
 * the flag. Without a handler, the signal ends a process at once, unless it is process 1, which ignores it.
 */
export function handleSigterm(tidyUp) {
  const isGraceful = program.startsWith('curvefs') || process.argv.includes(`-${GRACEFUL_QUIT}=true`);
  if (!isGraceful) return;
  process.on('SIGTERM', async () => {
    await tidyUp?.();
    process.exit(0);
  });
}

export function demand(condition, complaint) {
  if (!condition) throw new Error(complaint);
}

/** Reads `-name=value` and `--name=value`, as gflags does. Exactly the named flags must be given. */
export function flags(...names) {
  const entries = process.argv.slice(2).map((argument) => {
    const [, name, value] = /^--?(\w+)=(.+)$/.exec(argument) ?? [];
    demand([...names, GRACEFUL_QUIT].includes(name), `unknown or empty flag ${argument}`);
    return [name, value];
  });
  const given = Object.fromEntries(entries);
  for (const name of names) demand(name in given, `the flag ${name} is missing`);
  return given;
}

export function renderedText(path) {
  const text = readFileSync(path, 'utf8').replace(/#.*/g, '');
  demand(!text.includes('${'), `${path} still holds a placeholder`);
  return text;
}

/** Returns a reader of the file's settings. Like Curve, it drops comments and all whitespace. */
export function settingsIn(path) {
  const lines = renderedText(path).split('\n');
  const settings = new Map(lines.map((line) => line.replace(/\s/g, '').split(/=(.*)/)));
  return (key, fallback) => {
    const value = settings.get(key) || fallback;
    demand(value !== undefined, `${path} gives no ${key}`);
    return value;
  };
}

export function addressesIn(list) {
  const addresses = list.split(',');
  for (const address of addresses) demand(/^[\d.]+:\d+$/.test(address), `"${address}" is not an address and a port`);
  return addresses;
}

/** Fails unless the directory is there, and writable. */
export function announceIn(logDirectory) {
  appendFileSync(join(logDirectory, `${program}.log`), 'started\n');
}
