import { CloudOff, type LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Read } from '../server.js';
import type { Tone } from './state.js';

export function Notice({
  tone,
  Icon,
  action,
  children,
}: {
  tone: Tone;
  Icon: LucideIcon;
  action?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <div className={`notice ${tone}`} role="status">
      <Icon aria-hidden />
      <div>{children}</div>
      {action}
    </div>
  );
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <div className="empty">{children}</div>;
}

export function Trouble({ read: { data, trouble, readAt } }: { read: Read<unknown> }): ReactNode {
  return (
    trouble && (
      <Notice tone="bad" Icon={CloudOff}>
        {data !== undefined && <strong>Stale since {new Date(readAt).toLocaleTimeString()}. </strong>}
        {trouble}
      </Notice>
    )
  );
}

/** Shows what has been read, and says so if that is stale, or why there is nothing. */
export function Loaded<Data>({ read, children }: { read: Read<Data>; children: (data: Data) => ReactNode }): ReactNode {
  const { data, trouble } = read;
  return (
    <>
      <Trouble read={read} />
      {data === undefined ? (
        !trouble && <Empty>Reading…</Empty>
      ) : (
        <div className={trouble ? 'stack stale' : 'stack'}>{children(data)}</div>
      )}
    </>
  );
}
