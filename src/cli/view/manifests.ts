import { toYaml } from '../../plan/yaml/index.js';
import type { KubeObject } from '../../protocol/objects.js';
import type { Flags } from '../flags.js';
import { printJson } from './terminal.js';

export function printManifests(items: KubeObject[], { output }: Pick<Flags, 'output'>): void {
  if (output === 'json') return printJson({ apiVersion: 'v1', kind: 'List', items });
  for (const item of items) process.stdout.write(`---\n${toYaml(item)}`);
}
