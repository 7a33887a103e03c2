export interface Selector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export function matchesSelector(
  { matchLabels = {}, matchExpressions = [] }: Selector,
  labels: Record<string, string> = {},
): boolean {
  const values = new Map(Object.entries(labels));
  return (
    Object.entries(matchLabels).every(([key, value]) => values.get(key) === value) &&
    matchExpressions.every(({ key, operator, values: listed }) => {
      const present = operator.endsWith('In') ? listed?.some((each) => each === values.get(key)) : values.has(key);
      return operator === 'In' || operator === 'Exists' ? present : !present;
    })
  );
}
