import { distance } from 'fastest-levenshtein';

/** `; did you mean "replicas"?`, or nothing if no candidate is close. Made to end a message. */
export function suggestion(word: string, candidates: Iterable<string>): string {
  const tolerance = Math.max(2, Math.floor(word.length / 3));
  const [best] = [...candidates]
    .map((candidate) => ({ candidate, edits: distance(word.toLowerCase(), candidate.toLowerCase()) }))
    .filter(({ edits }) => edits <= tolerance && edits < word.length)
    .sort((a, b) => a.edits - b.edits);
  return best ? `; did you mean "${best.candidate}"?` : '';
}
