import { UserRound } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, Route, Switch } from 'wouter';
import { Overview } from './overview/overview.js';
import { Actions } from './parts/actions.js';
import { Empty } from './parts/notices.js';
import { Release } from './release/release.js';
import { Rollout } from './rollout/rollout.js';
import { useRead } from './server.js';

export function App(): ReactNode {
  const { viewer, fleet, context } = useRead('session', {}, { everyMs: 10_000 }).data ?? {};
  return (
    <Actions viewer={viewer}>
      <header className="bar">
        <Link href="/" className="brand">
          <img src="/icon.svg" alt="" width={22} height={22} />
          Falsework
        </Link>
        <span className="muted">{fleet ?? context}</span>
        {viewer && (
          <span className="viewer muted">
            <UserRound aria-label="You are" role="img" />
            {viewer}
          </span>
        )}
      </header>
      <main>
        <Switch>
          <Route path="/" component={Overview} />
          <Route path="/releases/:scope/:name">
            {({ scope, name }) => <Release key={`${scope}/${name}`} scope={scope} name={name} />}
          </Route>
          <Route path="/rollouts/:name">{({ name }) => <Rollout key={name} name={name} />}</Route>
          <Route>
            <h1>There is no such page</h1>
            <Empty>
              <Link href="/">Go to the overview</Link>
            </Empty>
          </Route>
        </Switch>
      </main>
    </Actions>
  );
}
