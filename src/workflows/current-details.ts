import { setCurrentDetails } from '@temporalio/workflow';

/** Returns a function that updates the run's details in Temporal's UI. When hundreds of steps call it at once, it renders once. */
export function detailsUpdater(render: () => string): () => void {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    void Promise.resolve().then(() => {
      isDue = false;
      setCurrentDetails(render());
    });
  };
}
