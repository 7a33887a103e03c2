import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import { upsertSearchAttributes } from '@temporalio/workflow';
import type { Surroundings } from '../activities/index.js';
import { RELEASE_ATTRIBUTE, SUMMARY_ATTRIBUTE, WAITING_ATTRIBUTE } from '../protocol/workflows.js';

/** The attributes that the server has, since setting any other would stall the workflow. */
export function searchAttributesOf(
  { isSearchable, hasSummaries }: Partial<Surroundings>,
  { release, summary }: { release?: string; summary: string },
): SearchAttributePair[] {
  const pair = (name: string, value: string): SearchAttributePair => ({
    key: defineSearchAttributeKey(name, 'KEYWORD'),
    value,
  });
  return [
    ...(isSearchable && release ? [pair(RELEASE_ATTRIBUTE, release)] : []),
    ...(hasSummaries ? [pair(SUMMARY_ATTRIBUTE, summary)] : []),
  ];
}

/** Marks a run in Temporal's list for as long as it waits for a person. */
export class WaitMarker {
  private marked?: string;

  constructor(private readonly surroundings: Pick<Surroundings, 'marksWaits'>) {}

  set(reason: 'approval' | 'held' | 'paused' | 'frozen' | undefined): void {
    if (!this.surroundings.marksWaits || reason === this.marked) return;
    this.marked = reason;
    upsertSearchAttributes([{ key: defineSearchAttributeKey(WAITING_ATTRIBUTE, 'KEYWORD'), value: reason ?? null }]);
  }
}
