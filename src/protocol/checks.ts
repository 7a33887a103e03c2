/** The measurements of one check so far. */
export interface Tally {
  taken: number;
  /** Which measurements did not pass, counted from 1. */
  failures: number[];
  /** When the last one began, in milliseconds since the epoch. */
  at: number;
  /** What the last one saw, if it did not pass. */
  failure?: string;
}
