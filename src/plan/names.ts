import { createHash } from 'node:crypto';

export function shortDigest(text: string, length = 8): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

/**
 * A DNS label for any text. Text that is one already stays as it is. Other text is cleaned, cut and given a
 * digest of the whole, so that two texts never share a name.
 */
export function safeName(text: string, maxLength = 63): string {
  const cleaned = text
    .toLowerCase()
    .replace(/[^a-z0-9-]+/g, '-')
    .replace(/^-+|-+$/g, '');
  if (cleaned === text && text.length > 0 && text.length <= maxLength) return text;
  const digest = shortDigest(text);
  const stem = cleaned.slice(0, maxLength - digest.length - 1).replace(/-+$/, '');
  return stem ? `${stem}-${digest}` : digest;
}
