import Sequencer from '@jest/test-sequencer';

const SHORT_BUT_SLOW = /(faults|week|demo)\.spec\.ts$/;

/** With no timings to go by, Jest starts the largest files first. These would then run last, beside idle cores. */
export default class extends Sequencer {
  sort(tests) {
    const rank = ({ path }) => Number(!SHORT_BUT_SLOW.test(path));
    return super.sort(tests).sort((a, b) => rank(a) - rank(b));
  }
}
