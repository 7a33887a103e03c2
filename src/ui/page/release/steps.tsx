import type { ReactNode } from 'react';
import { criticalPath, isStage, type Progress } from '../../../protocol/progress.js';
import { count } from '../../../protocol/text.js';
import type { ReleaseReply, Subject } from '../../api.js';
import { Empty } from '../parts/notices.js';
import { useParam } from '../routes.js';
import { Graph, type ShownStep } from './graph.js';
import { StepPanel } from './step-panel.js';

/** Which step to show first, if the viewer has chosen none. */
const URGENT = ['failed', 'approval', 'not ready', 'running'];

export function Steps({
  subject,
  release,
  progress,
}: {
  subject: Subject;
  release: ReleaseReply;
  progress?: Progress;
}): ReactNode {
  const [chosen, choose] = useParam('step');
  const steps = stepsOf(release, progress);
  const urgent = URGENT.map((wanted) => steps.find(({ state }) => state === wanted));
  const selected = [steps.find(({ name }) => name === chosen), ...urgent, steps[0]].find(Boolean);
  if (!selected) return <Empty>This revision has no steps.</Empty>;
  return (
    <div className="steps">
      <section className="card" aria-labelledby="graph">
        <header>
          <h2 id="graph">{count(steps.length, 'step')}</h2>
          {steps.length > 1 && steps.some(({ isCritical }) => isCritical) && (
            <span className="legend muted">critical path</span>
          )}
          <select aria-label="Step" value={selected.name} onChange={({ target }) => choose(target.value)}>
            {steps.map(({ name, state }) => (
              <option key={name} value={name}>
                {name}: {state}
              </option>
            ))}
          </select>
        </header>
        <Graph steps={steps} selected={selected.name} onSelect={choose} />
      </section>
      <StepPanel key={selected.name} subject={subject} step={selected} release={release} />
    </div>
  );
}

/** During a run, and after one that failed, the run says how each step stands. After a success, the cluster does. */
function stepsOf({ steps, revision, refusal }: ReleaseReply, progress: Progress | undefined): ShownStep[] {
  const told = new Map(progress?.steps.filter(({ name }) => !isStage(name)).map((step) => [step.name, step]));
  const planned = new Map(steps.map((step) => [step.name, step]));
  const critical = criticalPath(
    [...told.values()].map((step) =>
      step.state === 'running' || step.state === 'approval' ? { ...step, endedAt: Date.now() } : step,
    ),
  );
  const all = refusal && told.size > 0 ? [...told.values()] : steps;
  return all.map(({ name, needs, summary }) => {
    const [own, unready] = [told.get(name), planned.get(name)?.unready];
    const isLive = !own || revision.outcome === 'succeeded' || own.state === 'ready' || own.state === 'unchanged';
    const isUnknown = !own && revision.outcome === 'running' && !unready;
    const state = isUnknown ? 'unknown' : isLive ? (unready ? 'not ready' : 'ready') : own.state;
    const tookMs = own?.startedAt && own.endedAt ? own.endedAt - own.startedAt : undefined;
    return {
      name,
      needs,
      summary,
      state,
      reason: isLive ? unready : own.reason,
      tookMs,
      isCritical: critical.has(name),
    };
  });
}
