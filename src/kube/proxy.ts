import { BlockList, isIP } from 'node:net';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** The proxy that the environment names for a server, by the rules that kubectl follows. */
export function proxyFor(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const setting = (name: string): string => env[name.toUpperCase()] || env[name] || '';
  const isSecure = server.protocol === 'https:';
  const proxy = setting(isSecure ? 'https_proxy' : 'http_proxy');
  const host = unbracketed(server.hostname);
  const port = server.port || (isSecure ? '443' : '80');
  const exemptions = [...LOOPBACK, ...setting('no_proxy').toLowerCase().split(',')];
  if (!proxy || host === 'localhost' || exemptions.some((each) => covers(each.trim(), host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function covers(exemption: string, host: string, port: string): boolean {
  if (exemption === '*') return true;
  const [, name = exemption, onlyPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(exemption) ?? [];
  if (!name || onlyPort !== port) return false;
  if (isIP(host)) return isWithin(unbracketed(name), host);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isWithin(range: string, address: string): boolean {
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [, network = '', bits = width] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(network) !== isIP(address) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}

function unbracketed(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}
