import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleMinus,
  CirclePause,
  CircleX,
  Clock,
  CloudOff,
  Flame,
  Hand,
  History,
  LoaderCircle,
  PencilLine,
  Snowflake,
  TriangleAlert,
  Undo2,
  type LucideIcon,
} from 'lucide-react';
import type { ReactNode } from 'react';

export type Tone = 'good' | 'bad' | 'warn' | 'busy' | 'quiet';

const LOOKS: [Tone, LucideIcon, string[]][] = [
  ['good', CircleCheck, ['ready', 'done', 'succeeded', 'completed', 'passing']],
  ['bad', CircleX, ['failed', 'failing', 'not rolled back', 'refused', 'down']],
  ['bad', TriangleAlert, ['degraded', 'not ready']],
  ['bad', CloudOff, ['unreachable']],
  ['warn', Hand, ['approval', 'held', 'left alone']],
  ['warn', CirclePause, ['paused']],
  ['warn', PencilLine, ['drifted', 'changed', 'deleted']],
  ['warn', Undo2, ['rolled back', 'undone', 'removed']],
  ['warn', Ban, ['cancelled', 'terminated', 'interrupted', 'superseded', 'stopped']],
  ['busy', Snowflake, ['frozen']],
  ['busy', LoaderCircle, ['progressing', 'running', 'deploying', 'validating', 'rolling back', 'stopping', 'in hand']],
  ['busy', Flame, ['baking']],
  ['busy', Clock, ['queued', 'waiting']],
  ['quiet', History, ['behind', 'stale']],
  ['quiet', CircleMinus, ['unchanged', 'skipped']],
];

const WORDS: Record<string, string> = { approval: 'needs approval', 'rolling-back': 'rolling back' };

export function lookOf(state: string): { tone: Tone; Icon: LucideIcon; word: string } {
  const word = WORDS[state] ?? state;
  const [tone = 'quiet', Icon = CircleDashed] =
    LOOKS.find(([, , states]) => states.includes(state) || states.includes(word)) ?? [];
  return { tone, Icon, word };
}

/** A shape and a word, so that no state is told by its colour alone. */
export function State({ state, children }: { state: string; children?: ReactNode }): ReactNode {
  const { tone, Icon, word } = lookOf(state);
  return (
    <span className={`state ${tone}`}>
      <Icon aria-hidden />
      {word}
      {children}
    </span>
  );
}
