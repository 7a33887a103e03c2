import { createPublicKey } from 'node:crypto';
import type { ChartOutput } from './output.js';

const PEM = /-----BEGIN ([A-Z ]+)-----([^-]*)-----END/g;
/** A line break may be escaped, once for each text that the PEM lies within. */
const LINE_BREAK = /\\+[nr]|\s/g;
/** No PEM fits in fewer characters. */
const BASE64 = /[A-Za-z0-9+/]{120,}/g;

interface Pem {
  label: string;
  base64: string;
}

/** The certificates that a chart makes up. They name hosts, so they follow its values, and their keys go with them. */
export class Certificates {
  private readonly made: Buffer[];

  /** `other` is another rendering, and so has the same certificate only if that was given. */
  constructor(output: ChartOutput, other: ChartOutput) {
    const given = certificatesIn(other);
    this.made = certificatesIn(output)
      .filter((base64) => !given.includes(base64))
      .map((base64) => Buffer.from(base64, 'base64'));
  }

  /** Whether a text holds one of them, or the key of one. */
  concern(text: string): boolean {
    return this.made.length > 0 && pemsIn(text).some((pem) => this.made.some((each) => isPartOf(each, pem)));
  }
}

function certificatesIn({ documents }: ChartOutput): string[] {
  return pemsIn(JSON.stringify(documents)).flatMap(({ label, base64 }) => (label === 'CERTIFICATE' ? base64 : []));
}

/** Also those in base64, as in a Secret, a `caBundle`, or a kubeconfig within a Secret. */
function pemsIn(text: string): Pem[] {
  return [
    ...[...text.matchAll(PEM)].map(([, label = '', body = '']) => ({ label, base64: body.replace(LINE_BREAK, '') })),
    ...(text.match(BASE64) ?? []).flatMap((encoded) => pemsIn(Buffer.from(encoded, 'base64').toString())),
  ];
}

function isPartOf(certificate: Buffer, { label, base64 }: Pem): boolean {
  if (label === 'CERTIFICATE') return certificate.equals(Buffer.from(base64, 'base64'));
  try {
    const key = createPublicKey(`-----BEGIN ${label}-----\n${base64}\n-----END ${label}-----`);
    return certificate.includes(key.export({ type: 'spki', format: 'der' }));
  } catch {
    return false;
  }
}
