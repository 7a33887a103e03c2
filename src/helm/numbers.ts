import { isMapping } from '../protocol/objects.js';

// Helm reads a number in a values file as a float, and a template prints a large one as 4.200017e+06.

function isLargeWholeNumber(value: unknown): value is number {
  return Number.isInteger(value) && Math.abs(value as number) >= 1e6;
}

/** As Go prints a float. */
export function asFloatText(value: number): string {
  return value.toExponential().replace(/e\+(\d)$/, 'e+0$1');
}

/** The flags that give Helm the large whole numbers among these values again, as integers. */
export function integerFlagsFor(value: unknown, path = ''): string[] {
  if (isLargeWholeNumber(value)) return Number.isSafeInteger(value) ? [`--set=${path}=${value}`] : [];
  if (Array.isArray(value)) return value.flatMap((item, at) => integerFlagsFor(item, `${path}[${at}]`));
  return Object.entries(isMapping(value) ? value : {}).flatMap(([key, each]) =>
    integerFlagsFor(each, `${path && `${path}.`}${key.replace(/[\\.,=[]/g, '\\$&')}`),
  );
}

/** Parts values into those that hold an integer, with any list that it is in, and the rest. */
export function separateIntegers(
  values: Record<string, unknown>,
  isInteger: (value: number) => boolean,
): ReturnType<typeof separate> {
  return separate(values, (value) => isLargeWholeNumber(value) && isInteger(value));
}

/** Parts values into the chosen ones, with any list that one is in, and the rest. */
export function separate(
  values: Record<string, unknown>,
  isChosen: (value: unknown, key: string) => boolean,
): [chosen: Record<string, unknown>, rest: Record<string, unknown>] {
  const holdsOne = (value: unknown, key: string): boolean =>
    typeof value === 'object'
      ? Object.entries(value ?? {}).some(([name, each]) => holdsOne(each, name))
      : isChosen(value, key);
  const parts = Object.entries(values).map(([key, value]): [string, unknown, unknown] => {
    if (!holdsOne(value, key)) return [key, undefined, value];
    return isMapping(value) ? [key, ...separate(value, isChosen)] : [key, value, undefined];
  });
  const side = (at: 1 | 2): Record<string, unknown> =>
    Object.fromEntries(parts.filter((part) => part[at] !== undefined).map((part) => [part[0], part[at]]));
  return [side(1), side(2)];
}
