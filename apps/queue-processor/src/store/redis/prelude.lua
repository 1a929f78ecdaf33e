-- Begins every script. KEYS[1] is the store's meta key, and the other keys share its hash tag.
-- ARGV[1] is the input as JSON, and ARGV[2] names the calling instance.

local META = KEYS[1] -- hash of counters: order, backlog, leased, position; and schedule, rules, clock, skew
local BASE = string.sub(META, 1, -#'meta' - 1)
local LIST = BASE .. 'list:' -- .. queue: its waiting records, oldest first
local NAMES = BASE .. 'names' -- sorted set of the queues that have messages or settings
local STATES = BASE .. 'states' -- hash: queue -> QueueState as MessagePack
local READY = BASE .. 'ready:' -- .. lane: queues that may deliver now, by the order of their first message
-- Queues for a step to schedule once the clock passes their score. A new queue's score is the order of its first
-- message, and that of an edited one is 0, so both are due at once.
local DUE = BASE .. 'due'
local LEASES = BASE .. 'leases' -- hash: lease -> how many records it has, and its queue's name
local LEASE_RECORDS = BASE .. 'lease-records' -- hash: lease -> its records, back to back
local DEADLINES = BASE .. 'deadlines' -- sorted set of leases
local DEAD = BASE .. 'dead' -- sorted set of DeadLetter as JSON, by position
local DEAD_RECORDS = BASE .. 'dead-records' -- hash: position -> record
-- Idempotency keys have no TTL, since a volatile-* policy would evict them.
local KEY_IDS = BASE .. 'keys' -- hash: queue and key -> id
local KEY_EXPIRIES = BASE .. 'key-expiries' -- sorted set of the same

local input = cjson.decode(ARGV[1])

-- The store's clock never goes back, or every wait would grow by the jump. `skew` is how far it is ahead of Redis's.
local time, kept = redis.call('TIME'), redis.call('HMGET', META, 'clock', 'skew')
local wallTime, skew = time[1] * 1000 + time[2] / 1000, tonumber(kept[2]) or 0
local jump = math.max(0, math.ceil((tonumber(kept[1]) or 0) - wallTime - skew))
local now = wallTime + skew + jump

-- For a script that has set a wait, or has seen a jump.
local function keepClock()
  redis.call('HSET', META, 'clock', now, 'skew', skew + jump)
end

-- A record's header, as in record.ts: size, order, arrivedAt, attempts, holds.
local HEADER, HEADER_BYTES = '>I4ddHH', 24

local function orderOf(record)
  return (struct.unpack('>d', record, 5))
end

local function idAt(records, at)
  return (struct.unpack('Bc0', records, at + HEADER_BYTES))
end

local function counter(name)
  return tonumber(redis.call('HGET', META, name)) or 0
end

local function count(name, change)
  if change ~= 0 then redis.call('HINCRBY', META, name, change) end
end

local function readState(queue)
  local packed = redis.call('HGET', STATES, queue)
  return packed and cmsgpack.unpack(packed) or { leases = 0, leased = 0, notBefore = 0, turns = 0, pacedAt = 0, wentAt = 0 }
end

-- Wakes the other instances. An ACL that forbids it must not stop a script midway.
local function announce()
  redis.pcall('PUBLISH', BASE .. 'changes', ARGV[2])
end

-- Like calls are gathered and made as one by `flush`, since a call costs far more than an argument.
local gathered, calls = {}, {}

local function later(command, key, first, second)
  gathered[key] = gathered[key] or {}
  local call = gathered[key][command]
  if not call or #call > 4000 then
    call = { command, key }
    gathered[key][command], calls[#calls + 1] = call, call
  end
  call[#call + 1] = first
  call[#call + 1] = second
end

local function flush()
  for _, call in ipairs(calls) do redis.call(unpack(call)) end
  gathered, calls = {}, {}
end

-- A small sorted set parses every score at each change, unless they are whole numbers, which also format faster.
local function score(value)
  return string.format('%d', math.ceil(value))
end

-- Adds records to the end of a queue. Returns whether that was empty.
local function push(queue, records)
  if redis.call('RPUSH', LIST .. queue, unpack(records)) > #records then return false end
  later('ZADD', NAMES, '0', queue)
  later('ZADD', DUE, score(orderOf(records[1])), queue)
  return true
end

-- A Redis that is out of memory refuses a script only at its first write, and never a delete. So a script that begins
-- with this one can still drain it.
local function allowWhenFull()
  redis.call('HDEL', META, '')
end
