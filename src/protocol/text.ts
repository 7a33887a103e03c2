const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const DURATION_PATTERN = /^(\d+(\.\d+)?(ms|s|m|h|d))+$/;

/** Reads `90s`, `1h30m` or `2d`. The text must match {@link DURATION_PATTERN}. */
export function toMilliseconds(duration: string): number {
  let total = 0;
  for (const [, amount, unit = ''] of duration.matchAll(/([\d.]+)([a-z]+)/g)) {
    total += Number(amount) * (UNIT_MS[unit] ?? NaN);
  }
  return Math.round(total);
}

export function formatDuration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${Number((ms / 1000).toFixed(1))}s`;
  const [major, minor, units] = seconds < 3600 ? [60, 1, 'ms'] : [3600, 60, 'hm'];
  const rest = Math.floor((seconds % major) / minor);
  return `${Math.floor(seconds / major)}${units[0]}${rest ? `${rest}${units[1]}` : ''}`;
}

/** `1 Job`, `2 Ingresses`, `3 NetworkPolicies` */
export function count(amount: number, noun: string): string {
  if (amount === 1) return `1 ${noun}`;
  return `${amount} ${noun
    .replace(/(?<=[^aeiou])y$/, 'ie')
    .replace(/ss$/, 'sse')
    .replace(/s?$/, 's')}`;
}

/** `a, b, c and 4 more` */
export function listSome(items: string[], most = 3): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}

/** Cuts text that came from the cluster down to a size that a history and a record have room for. */
export function truncated(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1).replace(/\p{Cs}$/u, '')}…` : text;
}

/** Others' text as inline code, in which Markdown reads no link, image, mention or HTML. */
export function code(text: string): string {
  const line = text.replace(/\s+/g, ' ').trim();
  const ticks = '`'.repeat(longestRunOfTicks(line) + 1);
  return ticks.length > 1 || line === '' ? `${ticks} ${line} ${ticks}` : `\`${line}\``;
}

/** A block that no line of the text can end. */
export function codeBlock(text: string, language = ''): string {
  const fence = '`'.repeat(Math.max(3, longestRunOfTicks(text) + 1));
  return `${fence}${language}\n${text.replace(/\n$/, '')}\n${fence}`;
}

function longestRunOfTicks(text: string): number {
  return [...text.matchAll(/`+/g)].reduce((longest, [ticks]) => Math.max(longest, ticks.length), 0);
}

export function shortCommit(commit: string): string {
  return commit.replace(/^([0-9a-f]{12})[0-9a-f]+/, '$1');
}

/** `tag=v2, replicas=3` */
export function describeParams(params: Record<string, unknown> = {}): string {
  const settings = Object.entries(params).map(
    ([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  return settings.join(', ');
}

export function shellWord(text: string): string {
  return /^[\w/:.-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
