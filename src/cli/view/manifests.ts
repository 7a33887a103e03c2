import { stringify } from 'yaml';
import type { KubeObject } from '../../protocol/objects.js';
import type { Flags } from '../flags.js';
import { printJson } from './terminal.js';

export function printManifests(items: KubeObject[], { output }: Pick<Flags, 'output'>): void {
  if (output === 'json') return printJson({ apiVersion: 'v1', kind: 'List', items });
  // Quoted as YAML 1.1 needs, since that is what kubectl reads.
  const options = { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false } as const;
  for (const item of items) process.stdout.write(`---\n${stringify(item, options)}`);
}
