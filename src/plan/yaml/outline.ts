import { loadAll, type State } from 'js-yaml';
import type { Path } from '../../protocol/problems.js';
import { isKey, OPTIONS } from './load.js';

/** Where a value starts (for a field, where its key does), and the same for its fields or items. */
export interface Outline {
  offset: number;
  parts?: Map<string, Outline>;
}

interface Node extends Outline {
  value: unknown;
  isKey: boolean;
}

const BLANKS_AND_COMMENTS = /(\s+|#.*)*/y;

/** Parses a document again, for its positions. Only a problem needs them, so reading a good file pays nothing. */
export function outlineOf(text: string): Outline {
  const open: { offset: number; children: Node[] }[] = [];
  const anchored = new Map<unknown, Outline['parts']>();
  let root: Outline | undefined;

  const listener = (event: string, state: State): void => {
    if (event === 'open') {
      BLANKS_AND_COMMENTS.lastIndex = state.position;
      BLANKS_AND_COMMENTS.test(text);
      open.push({ offset: BLANKS_AND_COMMENTS.lastIndex || state.position, children: [] });
      return;
    }
    const { offset = 0, children = [] } = open.pop() ?? {};
    const value: unknown = state.result;
    // A collection is met again through an alias, and when the parser first took it for a key.
    const parts = anchored.get(value) ?? partsOf(value, children);
    if (parts) anchored.set(value, parts);
    const node = { offset, parts, value, isKey: isKey(state) || text[state.position] === ':' };
    if (open.length > 0) open.at(-1)?.children.push(node);
    else root ??= node;
  };
  try {
    loadAll(text, null, { ...OPTIONS, json: true, listener });
  } catch {
    // A little of JSON is not YAML. The start of the document is then the best place to name.
  }
  return root ?? { offset: 0 };
}

function partsOf(value: unknown, children: Node[]): Outline['parts'] {
  if (typeof value !== 'object' || value === null) return undefined;
  const parts = new Map<string, Outline>();
  if (Array.isArray(value)) {
    // An empty item has no node.
    let next = 0;
    value.forEach((item, index) => {
      const child = children[next];
      if (!child || (item === null && child.value !== null)) return;
      parts.set(String(index), child);
      next++;
    });
    return parts;
  }
  children.forEach(({ isKey, value: key, offset }, index) => {
    if (!isKey || children[index - 1]?.isKey) return;
    const field = children[index + 1];
    if (key === '<<') field?.parts?.forEach((part, name) => parts.set(name, part));
    else parts.set(String(key), { offset, parts: field?.parts });
  });
  return parts;
}

/** The offset of what the path names, or else of its nearest ancestor that exists. */
export function offsetOf(outline: Outline, path: Path): number {
  let found = outline;
  for (const key of path) {
    const part = found.parts?.get(String(key));
    if (!part) break;
    found = part;
  }
  return found.offset;
}
