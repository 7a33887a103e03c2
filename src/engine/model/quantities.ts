const POWERS = 'KMGTPE';

/** The value of a Kubernetes quantity such as `5Gi`, `500M` or `1e9`. NaN if it is none. */
export function bytesOf(quantity: unknown): number {
  const [, amount, prefix = '', binary] = /^(.*?)([kKMGTPE]?)(i?)$/.exec(String(quantity)) ?? [];
  return Number(amount) * (prefix ? (binary ? 1024 : 1000) ** (POWERS.indexOf(prefix.toUpperCase()) + 1) : 1);
}
