import { Check, Copy, ExternalLink } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { describeParams, formatDuration } from '../../../protocol/text.js';

/** Others' text stays text. Only an http or https address in it becomes a link. */
export function Prose({ text }: { text: string }): ReactNode {
  return text.split(/(https?:\/\/[^\s<>"']*[^\s<>"'.,;:)])/).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <a key={index} href={part} target="_blank" rel="noreferrer">
        {part}
      </a>
    ),
  );
}

export function TemporalLink({ url, label = 'Temporal' }: { url?: string; label?: string }): ReactNode {
  return (
    /^https?:\/\//.test(url ?? '') && (
      <a className="outward" href={url} target="_blank" rel="noreferrer">
        {label}
        <ExternalLink aria-hidden />
      </a>
    )
  );
}

export function Ago({ time }: { time: string | number }): ReactNode {
  const date = new Date(time);
  const minutes = Math.floor((Date.now() - date.getTime()) / 60_000);
  const age = minutes < 2880 ? formatDuration(minutes * 60_000) : `${Math.floor(minutes / 1440)} days`;
  return <time title={date.toLocaleString()}>{minutes < 1 ? 'just now' : `${age} ago`}</time>;
}

export function Version({ commit, params }: { commit?: string | null; params?: Record<string, unknown> }): ReactNode {
  const settings = describeParams(params);
  return (
    <span className="version" title={[commit, settings].filter(Boolean).join(' ')}>
      {commit?.replace(/^([0-9a-f]{8})[0-9a-f]+/, '$1')} {settings && <b>{settings}</b>}
    </span>
  );
}

export function Command({ line }: { line: string }): ReactNode {
  const [copied, setCopied] = useState<string>();
  return (
    <div className="command">
      <code>{line}</code>
      <button
        type="button"
        className="plain"
        aria-label={copied === line ? 'Copied' : 'Copy the command'}
        onClick={() => void navigator.clipboard.writeText(line).then(() => setCopied(line))}
      >
        {copied === line ? <Check aria-hidden /> : <Copy aria-hidden />}
      </button>
    </div>
  );
}

export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([title, fact]) =>
          fact && (
            <div key={title}>
              <dt>{title}</dt>
              <dd>{fact}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function firstLetterUp(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
