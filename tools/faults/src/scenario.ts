import type { Program } from '@evenkeel/testing';
import type { Rig } from './rig';

/** The promises that a checker can find broken. */
export type ViolationKind =
  'lost' | 'repeated' | 'order' | 'pace' | 'quota' | 'stale' | 'wrong' | 'recovery' | 'memory';

/** A scenario at work: its load runs from `start` until `finish`. */
export interface Trial {
  /** Messages that the service has taken responsibility for, or rates that it has served. */
  acknowledged(): number;
  /** The service is meant to stop acknowledging at some point. */
  runsDry?: true;
  /** Ends the load, waits for the service to catch up by itself, and reports what differs through `rig.violation`. */
  finish(): Promise<void>;
}

/** A bug that the checker must catch: an edit of the built service. */
export interface PlantedBug {
  breaks: ViolationKind;
  find: string | RegExp;
  replace: string;
}

/** One set-up of a service, with its load and its checker. */
export interface Scenario {
  name: string;
  needs?: Program[];
  start(rig: Rig): Promise<Trial>;
  plantedBugs?: PlantedBug[];
}
