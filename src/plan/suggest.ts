import { distance } from 'fastest-levenshtein';

/** What other tools call our fields. */
const SYNONYMS = new Map([
  ['dependsOn', 'needs'],
  ['after', 'needs'],
  ['requires', 'needs'],
  ['manifests', 'files'],
  ['resources', 'objects'],
  ['params', 'parameters'],
  ['repo', 'repository'],
  ['helm', 'chart'],
  ['kustomization', 'kustomize'],
]);

/** `; did you mean "replicas"?`, or nothing if no candidate is close. Made to end a message. */
export function suggestion(word: string, candidates: Iterable<string>): string {
  const tolerance = Math.max(2, Math.floor(word.length / 3));
  const known = [...candidates];
  const synonym = SYNONYMS.get(word);
  const meant = synonym && known.includes(synonym) ? synonym : word;
  const [best] = known
    .map((candidate) => ({ candidate, edits: distance(meant.toLowerCase(), candidate.toLowerCase()) }))
    .filter(({ edits }) => edits <= tolerance && edits < word.length)
    .sort((a, b) => a.edits - b.edits);
  return best ? `; did you mean "${best.candidate}"?` : '';
}
