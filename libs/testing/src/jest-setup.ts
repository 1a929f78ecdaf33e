import { chores, cleanUp } from './clean-up';

let choresBeforeTest = 0;

beforeEach(() => {
  choresBeforeTest = chores.length;
});
afterEach(() => cleanUp(choresBeforeTest));
afterAll(() => cleanUp());
