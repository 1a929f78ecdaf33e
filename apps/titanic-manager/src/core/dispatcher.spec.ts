import fc from 'fast-check';
import { Dispatcher } from './dispatcher';
import { Lanes } from './lane';
import { Message, NO_BYTES } from './message';
import { Worker } from './worker';

const POLICY = { ackTimeoutMs: 1000, firstMs: 100, maxMs: 10_000, maxAttempts: 3 };

/** The dispatcher, with a list in place of the store. */
class Rig {
  messages = [];
  deliveries = [];
  now = 0;
  lanes = new Lanes(() => POLICY);
  dispatcher = new Dispatcher({ wake() {}, changed() {}, probingChanged() {} }, () => 0);

  constructor(readonly kind = 'service') {}

  add(id = null, name = 'a') {
    const message = new Message(this.lanes.ofKey(`${this.kind}:${name}`), id, 0, NO_BYTES, this.now);
    message.seq = message.rank = this.messages.push(message);
    this.dispatcher.offer(message);
    return message;
  }

  join(capacity) {
    const worker = new (class extends Worker {})(this.lanes.ofKey(`${this.kind}:a`).pool);
    const deliver = (lease) => {
      if (!lease.isSent) this.dispatcher.sent(lease, this.now);
      this.deliveries.push(lease);
    };
    Object.assign(worker, { capacity, deliver });
    this.dispatcher.join(worker);
    return worker;
  }

  dispatch() {
    const before = this.deliveries.length;
    this.dispatcher.dispatch(this.now);
    return this.deliveries.slice(before);
  }

  acknowledge(message) {
    if (message.lease) message.lease.worker.isOverdue = false;
    this.dispatcher.succeeded(message);
    this.dispatcher.finish(message, 'done');
  }

  pass(ms) {
    this.now += ms;
    const due = this.messages.filter(({ dueAt }) => dueAt <= this.now);
    for (const message of due) if (message.state === 'delayed') this.dispatcher.offer(message);
    this.dispatcher.timeOut(
      due.flatMap(({ lease }) => lease ?? []),
      this.now,
    );
  }

  /** Workers answer all but `ignored` until nothing more happens. */
  settle(ignored = []) {
    for (let round = 0; round < 100; round++) {
      for (
        let out;
        this.dispatch(), (out = this.messages.filter((it) => it.lease && !ignored.includes(it))).length > 0;
      ) {
        for (const message of out) this.acknowledge(message);
      }
      this.pass(1000);
    }
  }

  get states() {
    return this.messages.map(({ state }) => state);
  }
}

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const step = fc.record({
  does: fc.constantFrom('add', 'add', 'add', 'join', 'leave', 'acknowledge', 'acknowledge', 'fail', 'wait'),
  pick: fc.nat(1000),
});

test('deliveries and attempts match a plain model, whatever workers do in time', () => {
  fc.assert(
    fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
      const rig = new Rig();
      const model = [];
      const workers = [];
      for (const { does, pick } of steps) {
        const out = model.filter(({ state }) => state === 'leased');
        const chosen = out[pick % out.length];
        if (does === 'add') model.push({ message: rig.add(), state: 'held', failures: 0 });
        if (does === 'join') workers.push(rig.join(1 + (pick % 3)));
        if (does === 'leave' && workers.length > 0) {
          const [worker] = workers.splice(pick % workers.length, 1);
          for (const it of out) if (it.worker === worker) it.state = 'held';
          rig.dispatcher.leave(worker, false, rig.now);
        }
        if (does === 'acknowledge' && chosen) {
          chosen.state = 'done';
          rig.acknowledge(chosen.message);
        }
        if (does === 'fail' && chosen) {
          chosen.state = ++chosen.failures === POLICY.maxAttempts ? 'dead' : 'delayed';
          chosen.dueAt = rig.now + POLICY.firstMs * 2 ** (chosen.failures - 1);
          rig.dispatcher.fail(chosen.message.lease, 'no', rig.now);
        }
        if (does === 'wait') {
          for (const it of out) rig.dispatcher.extend(it.message.lease, rig.now);
          rig.pass(pick % 300);
          for (const it of model) if (it.state === 'delayed' && it.dueAt <= rig.now) it.state = 'held';
        }

        const room =
          workers.reduce((sum, it) => sum + it.capacity, 0) - model.filter(({ state }) => state === 'leased').length;
        const expected = model.filter(({ state }) => state === 'held').slice(0, room);
        const leases = rig.dispatch();
        expect(leases.map(({ message }) => message.seq)).toEqual(expected.map(({ message }) => message.seq));
        expected.forEach((it, index) => Object.assign(it, { state: 'leased', worker: leases[index].worker }));
        expect(rig.messages.map(({ state, failures }) => [state, failures])).toEqual(
          model.map(({ state, failures }) => [state, failures]),
        );
      }
    }),
    { seed: 1, numRuns: 100 },
  );
});

test('through crashes, timeouts and late answers, one delivery of an id is out at a time and nothing is stranded', () => {
  fc.assert(
    fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
      const rig = new Rig('flow');
      const { workers } = rig.lanes.pools.flow;
      for (const { does, pick } of steps) {
        const answerable = rig.messages.filter((it) => it.deliveries > 0 && !it.isFinished);
        if (does === 'add') rig.add(`id${pick % 5}`, pick % 2 ? 'a' : 'b');
        if (does === 'join') rig.join(1 + (pick % 3));
        if (does === 'leave' && workers.length > 0) rig.dispatcher.leave(workers[pick % workers.length], true, rig.now);
        if (does === 'acknowledge' && answerable.length > 0) rig.acknowledge(answerable[pick % answerable.length]);
        if (does === 'wait' || does === 'fail') rig.pass(2 * pick);
        rig.dispatch();
        const ids = rig.messages.filter(({ lease }) => lease).map(({ id }) => id);
        expect(new Set(ids).size).toBe(ids.length);
        expect(workers.filter(({ leases, capacity }) => leases.size > capacity)).toEqual([]);
      }
      rig.join(1);
      rig.settle();
      expect(
        rig.messages.filter(({ state, failures }) => state !== 'done' && !(state === 'dead' && failures === 3)),
      ).toEqual([]);
    }),
    { seed: 2, numRuns: 100 },
  );
});

test('a delivery that never left costs nothing when its worker crashes', () => {
  const rig = new Rig('flow');
  const worker = Object.assign(rig.join(1), { deliver() {} });
  const message = rig.add('id');
  rig.dispatch();
  rig.dispatcher.leave(worker, true, rig.now);
  expect(message).toMatchObject({ state: 'held', failures: 0, deliveries: 0, lane: { inFlight: 0, unsent: 0 } });
});

test('idle workers take turns', () => {
  const rig = new Rig();
  const workers = times(3, () => rig.join(10));
  times(9, () => rig.add());
  expect(rig.dispatch().map(({ worker }) => workers.indexOf(worker))).toEqual([0, 1, 2, 0, 1, 2, 0, 1, 2]);
});

test('a retry waits for a busy worker rather than go back to one that hangs', () => {
  const rig = new Rig();
  const [, good] = [rig.join(1), rig.join(1)];
  const [first, second] = [rig.add(), rig.add()];
  rig.dispatch();
  rig.dispatcher.extend(second.lease, 5000);
  rig.pass(1000);
  rig.pass(100);
  expect(rig.dispatch()).toEqual([]);
  rig.acknowledge(second);
  rig.dispatch();
  expect(first.lease.worker).toBe(good);
});

test('in an outage, probes go singly, least-tried first, and nothing dies', () => {
  const rig = new Rig();
  rig.join(3);
  const messages = times(5, () => rig.add());
  rig.settle(messages);
  expect(rig.deliveries.slice(3, 7).map(({ message }) => message.seq)).toEqual([4, 5, 1, 2]);
  expect(new Set(rig.deliveries.slice(3).map(({ startedAt }) => startedAt)).size).toBe(rig.deliveries.length - 3);
  expect(messages.map(({ failures }) => failures)).toEqual([0, 0, 0, 0, 0]);
  rig.settle();
  expect(rig.states).toEqual(times(5, () => 'done'));
});

test('several poison messages among healthy ones all die, even once only they are left', () => {
  const rig = new Rig();
  rig.join(8);
  const poison = times(20, () => rig.add()).slice(2, 7);
  rig.settle(poison);
  expect(rig.messages.filter(({ state }) => state === 'dead')).toEqual(poison);
  expect(poison.map(({ deliveries }) => deliveries)).toEqual([3, 3, 3, 3, 3]);
});

test('a message that crashes its worker does not take those prefetched with it along', () => {
  const rig = new Rig();
  const [poison] = times(10, () => rig.add());
  while (poison.state !== 'dead') {
    const worker = rig.join(100);
    rig.dispatch();
    rig.dispatcher.leave(worker, true, rig.now);
  }
  rig.join(100);
  rig.settle();
  expect(rig.states).toEqual(['dead', ...times(9, () => 'done')]);
});
