import { isMapping } from '../../protocol/objects.js';
import type { Flags } from '../flags.js';
import { oneLine } from './terminal.js';

const LEVELS = ['TRACE', 'DEBUG', 'INFO', 'WARN', 'ERROR'] as const;
type Level = (typeof LEVELS)[number];
type Fields = Record<string | symbol, unknown>;

/** Has the shape of Temporal's logger. */
export type Logger = Record<Lowercase<Level>, (message: string, fields?: Fields) => void> & {
  log(level: Level, message: string, fields?: Fields): void;
};

/** Temporal adds these to every line. The token is a credential for completing an activity. */
const DROPPED = ['taskToken', 'sdkComponent', 'isLocal', 'activityId', 'namespace', 'taskQueue', 'workflowRunId'];

/** Writes one line for each entry to stderr: JSON, or text on a terminal. */
export function createLogger({ logFormat, logLevel = 'info' }: Pick<Flags, 'logFormat' | 'logLevel'>): Logger {
  const isJson = (logFormat ?? (process.stderr.isTTY ? 'text' : 'json')) === 'json';
  const threshold = LEVELS.findIndex((level) => level.toLowerCase() === logLevel);
  const log = (level: Level, message: string, given: Fields = {}): void => {
    const isChatter = given.sdkComponent === 'worker' && level === 'INFO';
    if (LEVELS.indexOf(isChatter ? 'DEBUG' : level) < threshold) return;
    const fields = Object.entries({ ...given, runId: given.runId ?? given.workflowRunId })
      .filter(([key, value]) => value !== undefined && !DROPPED.includes(key))
      .map(([key, value]): [string, unknown] => [
        key,
        isMapping(value) && 'stack' in value ? value.stack || value.message : value,
      ]);
    const time = new Date().toISOString();
    const text = (): string =>
      [time, level, message, ...fields.map(([key, value]) => `${key}=${JSON.stringify(value)}`)].join(' ');
    const json = (): string =>
      JSON.stringify({ time, level: level.toLowerCase(), message, ...Object.fromEntries(fields) });
    process.stderr.write(`${isJson ? json() : oneLine(text())}\n`);
  };
  const at =
    (level: Level): Logger['info'] =>
    (message, fields) =>
      log(level, message, fields);
  return { log, trace: at('TRACE'), debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') };
}
