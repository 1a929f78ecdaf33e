-- Part of the dispatch script: ending leases.

local STALE = -1
local DEADLINE = score(now + input.leaseMs)
local ended = {}
local LEASE = '>HHc0' -- a value of LEASES

local function bury(queue, record, failure)
  local position = redis.call('HINCRBY', META, 'position', 1)
  local letter = {
    position = position,
    id = idAt(record, 1),
    queue = queue.name,
    bytes = #record,
    diedAt = math.floor(wallTime),
    status = failure.status,
    reason = failure.reason,
  }
  redis.call('ZADD', DEAD, position, cjson.encode(letter))
  redis.call('HSET', DEAD_RECORDS, position, record)
end

-- Returns the record with its new counts, unless it has become a dead letter.
local function fail(queue, record, failure)
  local state = queue.state
  local size, order, arrivedAt = struct.unpack(HEADER, record)
  record = struct.pack(HEADER, size, order, arrivedAt, failure.attempts, failure.holds)
    .. string.sub(record, HEADER_BYTES + 1)
  if failure['then'] == 'dead-letter' then
    state.lastFailure = nil
    return bury(queue, record, failure)
  end
  state.lastFailure = failure.reason
  state.notBefore = math.max(state.notBefore, now + failure.delayMs)
  if failure['then'] == 'pause' then state.paused = true end
  return record
end

-- With several leases out, older records may have come back first. They stay in front.
local function putBack(queue, records)
  local last = orderOf(records[#records])
  local first = redis.call('LINDEX', queue.list, 0)
  while first and orderOf(first) < last do
    records[#records + 1] = redis.call('LPOP', queue.list)
    first = redis.call('LINDEX', queue.list, 0)
  end
  table.sort(records, function(a, b) return orderOf(a) > orderOf(b) end)
  for _, record in ipairs(records) do redis.call('LPUSH', queue.list, record) end
end

local function drop(id)
  ended[id] = true
  later('HDEL', LEASES, id)
  later('HDEL', LEASE_RECORDS, id)
  later('ZREM', DEADLINES, id)
end

-- Returns how many messages it acknowledged, or STALE.
local function settle(settlement)
  local id = settlement.lease
  if ended[id] then return STALE end
  if settlement.extend then
    if not redis.call('ZSCORE', DEADLINES, id) then return STALE end
    redis.call('ZADD', DEADLINES, DEADLINE, id)
    return 0
  end
  local lease = redis.call('HGET', LEASES, id)
  if not lease then return STALE end
  drop(id)

  local total, name = struct.unpack(LEASE, lease)
  local queue, done = open(name), math.min(settlement.done, total)
  local state = queue.state
  state.leases, state.leased = state.leases - 1, state.leased - total
  leasedChange, backlogChange = leasedChange - total, backlogChange - done
  if done > 0 then state.lastFailure = nil end
  if done == total then return done end

  local records, at, returning = redis.call('HGET', LEASE_RECORDS, id), 1, {}
  for index = 1, total do
    local size, order = struct.unpack('>I4d', records, at)
    if index > done and order <= (state.purgedTo or 0) then
      backlogChange = backlogChange - 1
    elseif index > done then
      local record = string.sub(records, at, at + size - 1)
      if index == done + 1 and settlement.failure then record = fail(queue, record, settlement.failure) end
      returning[#returning + 1] = record
    end
    at = at + size
  end
  if #returning > 0 then putBack(queue, returning) end
  return done
end
