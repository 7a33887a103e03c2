import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import type { Surroundings } from '../activities/index.js';
import { RELEASE_ATTRIBUTE, SUMMARY_ATTRIBUTE } from '../protocol/workflows.js';

/** The attributes that the server has, since setting any other would stall the workflow. */
export function searchAttributesOf(
  { isSearchable, hasSummaries }: Surroundings,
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
