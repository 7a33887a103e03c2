// All in 198.18.0.0/15, which is set aside for tests: the API server dials Services, and must find no real one.
// Loopback would not do, because an EndpointSlice may not hold it.
export const SERVICE_RANGE = '198.19.0.0/16';

const HOSTS = 250;
const NODE_BLOCKS = 16;

export function nodeAddress(index: number): string {
  return `198.18.${Math.floor(index / HOSTS) % NODE_BLOCKS}.${(index % HOSTS) + 1}`;
}

export function podAddress(index: number): string {
  return `198.18.${NODE_BLOCKS + (Math.floor(index / HOSTS) % (256 - NODE_BLOCKS))}.${(index % HOSTS) + 1}`;
}
