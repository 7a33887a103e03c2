import type { BlueprintContext } from '../../plan/blueprint.js';
import { duplicates } from '../shared/input.js';
import { found } from '../shared/required.js';
import { ROOT, type Component } from './model.js';
import { CONFIG_DIRECTORY, sourcesOf } from './sources.js';

/** A component, with what its configuration file says that Kubernetes must know too. */
export interface Configured extends Component {
  /** Absent if the image's own file is used. */
  settings?: Map<string, string>;
  ports: { name: string; port: number }[];
  mainPort: number;
  graceSeconds?: number;
  dataDirectories: string[];
}

export function configure(component: Component, context: BlueprintContext): Configured {
  const { traits, path } = component;
  const source = sourcesOf(component).find((each) => each.kind === 'ConfigMap' && each.mountPath === CONFIG_DIRECTORY);
  const configMap = source && found(source, context);
  const text = (configMap?.data as Record<string, string> | undefined)?.[traits.configKey];
  const where = source?.path ?? path;
  if (configMap && text === undefined) {
    context.warn(where, `ConfigMap "${configMap.metadata.name}" has no key ${traits.configKey}; the image's is used`);
  }
  const settings = text === undefined ? undefined : parseProperties(text);
  const refuse = (problem: string): void =>
    context.refuse(where, `${traits.configKey} in ConfigMap "${source?.name}": ${problem}`);
  const number = (setting: string, least: number, most: number): number | undefined => {
    const value = settings?.get(setting);
    if (value === undefined) return undefined;
    if (/^-?\d+$/.test(value) && Number(value) >= least && Number(value) <= most) return Number(value);
    refuse(`${setting} must be a whole number from ${least} to ${most}`);
    return undefined;
  };

  const ports = Object.entries(traits.ports).map(([name, [setting, fallback]]) => ({
    name,
    port: number(setting, 1, 65535) ?? fallback,
  }));
  // Doris turns it off with -1.
  const arrowFlight = number('arrow_flight_sql_port', -1, 65535) ?? -1;
  if (arrowFlight > 0) ports.push({ name: 'arrow-flight', port: arrowFlight });
  for (const [later, first] of duplicates(ports, ({ port }) => String(port))) {
    refuse(`${first.name} and ${later.name} are both ${later.port}`);
  }
  if (settings?.get('enable_tls') === 'true') refuse('enable_tls is not supported');

  return {
    ...component,
    settings,
    ports,
    mainPort: portNamed(ports, traits.mainPort),
    graceSeconds: number('grace_shutdown_wait_seconds', 0, 86400) ?? traits.graceSeconds,
    dataDirectories: dataDirectories(component, settings),
  };
}

export function portNamed(ports: Configured['ports'], name: string): number {
  const entry = ports.find((each) => each.name === name);
  if (!entry) throw new Error(`there is no ${name}`);
  return entry.port;
}

/** Java's properties format, as far as single-line settings go. The last of a repeated key wins. */
function parseProperties(text: string): Map<string, string> {
  const lines = text.split(/\r\n?|\n/).map((line) => /^([^#!\s=:]+)\s*[=:]?\s*(.*)$/.exec(line.trim()));
  return new Map(lines.flatMap((match) => (match ? [[match[1] ?? '', match[2] ?? ''] as const] : [])));
}

/** A backend lists its disks as `/a,medium:ssd;/b.HDD`. */
function dataDirectories({ traits: { home, data } }: Component, settings?: Map<string, string>): string[] {
  if (!data) return [];
  return (settings?.get(data.setting) || `\${DORIS_HOME}/${data.folder}`)
    .replaceAll('${DORIS_HOME}', `${ROOT}/${home}`)
    .split(';')
    .map((entry) =>
      entry
        .replace(/,.*/, '')
        .trim()
        .replace(/\/*(\.(ssd|hdd))?$/i, ''),
    )
    .filter(Boolean);
}
