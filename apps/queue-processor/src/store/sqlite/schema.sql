-- Waiting messages. `place` is the order of arrival across all queues.
CREATE TABLE message (place INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, record BLOB NOT NULL);

CREATE INDEX message_by_queue ON message (queue);

-- Queues that have messages or settings. One with a `lane` may deliver now, and `head` is the place of its first message.
-- One with a `due` is filed again once the clock passes that: a new queue's is its head, and an edited one's is 0.
CREATE TABLE queue (
  name TEXT PRIMARY KEY,
  waiting INTEGER NOT NULL DEFAULT 0,
  head INTEGER,
  lane TEXT,
  due REAL,
  state TEXT
) WITHOUT ROWID;

CREATE INDEX queue_ready ON queue (lane, head) WHERE lane IS NOT NULL;

CREATE INDEX queue_due ON queue (due) WHERE due IS NOT NULL;

-- Stores messages from `place` on in one statement, which is atomic by itself. `messages` is JSON of [start, length, queue][]
-- for the parts of `records`, and `queues` is JSON of [queue, messages, first place][].
CREATE VIEW arrival (place, records, messages, queues) AS SELECT NULL, NULL, NULL, NULL;

CREATE TRIGGER messages_arrive INSTEAD OF INSERT ON arrival BEGIN
  INSERT INTO message
  SELECT new.place + key, value ->> 2, substr(new.records, value ->> 0, value ->> 1) FROM jsonb_each(new.messages);
  INSERT INTO queue (name, waiting, due) SELECT value ->> 0, value ->> 1, value ->> 2 FROM jsonb_each(new.queues) WHERE true
  ON CONFLICT DO UPDATE SET waiting = waiting + excluded.waiting, due = iif(waiting = 0, excluded.due, due);
END;

-- A lease takes its queue's first messages, up to the place `last`.
CREATE TABLE lease (
  id TEXT PRIMARY KEY,
  queue TEXT NOT NULL,
  lane TEXT NOT NULL,
  deadline REAL NOT NULL,
  messages INTEGER NOT NULL,
  last INTEGER NOT NULL,
  records BLOB NOT NULL
);

CREATE INDEX lease_by_deadline ON lease (deadline);

CREATE TRIGGER lease_takes AFTER INSERT ON lease BEGIN
  DELETE FROM message WHERE queue = new.queue AND place <= new.last;
END;

-- `letter` is a DeadLetter as JSON, without its position.
CREATE TABLE dead (position INTEGER PRIMARY KEY AUTOINCREMENT, letter TEXT NOT NULL, record BLOB NOT NULL);

-- `key` is the queue and the idempotency key, as a JSON array.
CREATE TABLE idempotency (key TEXT PRIMARY KEY, id TEXT NOT NULL, expires REAL NOT NULL) WITHOUT ROWID;

CREATE INDEX idempotency_by_expiry ON idempotency (expires);

-- One row: the Schedule of the shared pace as JSON, the rules that the queues were filed under, and the
-- store's clock when a wait was last set.
CREATE TABLE meta (schedule TEXT, rules TEXT NOT NULL, clock REAL NOT NULL);

INSERT INTO meta VALUES (NULL, '', 0);
