-- Waiting messages. `place` is the order of arrival across all queues.
CREATE TABLE message (place INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, record BLOB NOT NULL);

CREATE INDEX message_by_queue ON message (queue);

-- Queues that have messages or settings. One with a `lane` may deliver now, and `head` is the place of its first message.
-- One with a `due` is scheduled once the clock passes that: a new queue's is its head, and an edited one's is 0.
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

CREATE TRIGGER message_arrives AFTER INSERT ON message BEGIN
  INSERT INTO queue (name, waiting, due) VALUES (new.queue, 1, new.place)
  ON CONFLICT DO UPDATE SET waiting = waiting + 1;
END;

CREATE TRIGGER queue_fills AFTER UPDATE OF waiting ON queue WHEN old.waiting = 0 AND new.waiting = 1 BEGIN
  UPDATE queue SET due = (SELECT min(place) FROM message WHERE queue = new.name) WHERE name = new.name;
END;

CREATE TABLE lease (
  id TEXT PRIMARY KEY,
  queue TEXT NOT NULL,
  lane TEXT NOT NULL,
  deadline REAL NOT NULL,
  messages INTEGER NOT NULL,
  records BLOB NOT NULL
);

CREATE INDEX lease_by_deadline ON lease (deadline);

-- `letter` is a DeadLetter as JSON, without its position.
CREATE TABLE dead (position INTEGER PRIMARY KEY AUTOINCREMENT, letter TEXT NOT NULL, record BLOB NOT NULL);

-- `key` is the queue and the idempotency key, as a JSON array.
CREATE TABLE idempotency (key TEXT PRIMARY KEY, id TEXT NOT NULL, expires REAL NOT NULL) WITHOUT ROWID;

CREATE INDEX idempotency_by_expiry ON idempotency (expires);

-- One row: the Schedule of the shared pace as JSON, the rules that the queues were filed under, and the
-- store's clock when a wait was last set.
CREATE TABLE meta (schedule TEXT, rules TEXT NOT NULL, clock REAL NOT NULL);

INSERT INTO meta VALUES (NULL, '', 0);
