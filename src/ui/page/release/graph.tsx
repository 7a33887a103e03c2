import { useEffect, useMemo, useRef, type KeyboardEvent, type ReactNode } from 'react';
import { formatDuration } from '../../../protocol/text.js';
import { lookOf } from '../parts/state.js';
import { layOut, NODE, type Needs } from './layout.js';

export interface ShownStep {
  name: string;
  needs: string[];
  summary: string;
  state: string;
  reason?: string;
  tookMs?: number;
  isCritical: boolean;
}

const MOVES: Record<string, number> = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

export function Graph({
  steps,
  selected,
  onSelect,
}: {
  steps: ShownStep[];
  selected: string;
  onSelect: (name: string) => void;
}): ReactNode {
  // States change every second, and the shape only with a revision.
  const shape = JSON.stringify(steps.map(({ name, needs }) => [name, needs]));
  const { width, height, places, edges } = useMemo(() => layOut(JSON.parse(shape) as Needs), [shape]);
  const critical = new Set(steps.flatMap(({ name, isCritical }) => (isCritical && steps.length > 1 ? name : [])));
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const [view, place] = [frame.current, places.get(selected)];
    if (!view || !place) return;
    view.scrollTo(place.x - (view.clientWidth - NODE.width) / 2, place.y - (view.clientHeight - NODE.height) / 2);
    if (view.contains(document.activeElement))
      view.querySelector<HTMLElement>('[aria-pressed=true]')?.focus({ preventScroll: true });
  }, [places, selected]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const move = MOVES[event.key];
    const next = move && steps[steps.findIndex(({ name }) => name === selected) + move];
    if (move) event.preventDefault();
    if (next) onSelect(next.name);
  };
  return (
    <div
      ref={frame}
      className="graph"
      role="group"
      aria-label="Steps; the arrow keys move among them"
      onKeyDown={onKeyDown}
    >
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden>
          {edges.map(({ from, to, path }) => (
            <path
              key={`${from} ${to}`}
              d={path}
              className={critical.has(from) && critical.has(to) ? 'critical' : undefined}
            />
          ))}
        </svg>
        {steps.map(({ name, state, tookMs }) => {
          const [{ tone, Icon, word }, { x, y } = {}] = [lookOf(state), places.get(name)];
          return (
            <button
              key={name}
              type="button"
              className={`node ${tone}${critical.has(name) ? ' critical' : ''}`}
              style={{ left: x, top: y, ...NODE }}
              tabIndex={name === selected ? 0 : -1}
              aria-pressed={name === selected}
              title={name}
              onClick={() => onSelect(name)}
            >
              <Icon aria-hidden />
              <strong>{name}</strong>
              <span>{[word, tookMs !== undefined && formatDuration(tookMs)].filter(Boolean).join(' · ')}</span>
              {critical.has(name) && <span className="unseen">on the critical path</span>}
            </button>
          );
        })}
      </div>
    </div>
  );
}
