-- Follows schedule.lua, queue.lua, settle.lua and claim.lua.
-- Input: { step, lostSteps, settlements, wants, departures, askedAt, intervalMs, leaseMs, mayRefile }.
-- `step` begins each new lease's id.
-- Reply: each settlement's result, the leases (see `granted`), isCutShort, then nextInMs and pacedForMs as text.

local function firstScore(key)
  return tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) or math.huge
end

local function reached(key, limit)
  return redis.call('ZRANGEBYSCORE', key, '-inf', now, 'LIMIT', 0, limit)
end

allowWhenFull()

-- Queues that were filed under other rules are filed again. Instances that disagree do so only now and then.
local rulesId, filedUnder = redis.sha1hex(ARGV[3]), redis.call('HGET', META, 'rules')
if filedUnder ~= rulesId and input.mayRefile then
  local lanes = { READY .. 'print', READY .. 'webhook', READY .. 'pull' }
  redis.call('ZUNIONSTORE', DUE, 4, DUE, lanes[1], lanes[2], lanes[3], 'WEIGHTS', 0, 0, 0, 0)
  redis.call('UNLINK', unpack(lanes))
  redis.call('HSET', META, 'rules', rulesId)
elseif filedUnder ~= rulesId and filedUnder ~= 'mixed' then
  redis.call('HSET', META, 'rules', 'mixed')
end

-- Nobody holds the leases of a step whose reply was lost.
for _, step in ipairs(input.lostSteps) do
  local number = 1
  while settle({ lease = step .. '.' .. number, done = 0 }) ~= STALE do number = number + 1 end
end

local settled = {}
for index, settlement in ipairs(input.settlements) do settled[index] = settle(settlement) end
if next(opened) then announce() end
for _, departure in ipairs(input.departures) do
  depart(shared, input.intervalMs, departure.turn, departure)
  local queue = departure.queueTurn > 0 and open(departure.queue)
  if queue then depart(queue.state, queue.intervalMs, departure.queueTurn, departure) end
end

for _, name in ipairs(reached(DUE, tuning.chores)) do open(name) end
for name, queue in pairs(opened) do
  later('ZREM', DUE, name)
  later('ZREM', READY .. queue.lane, name)
end
flush()
for _, queue in pairs(opened) do file(queue) end
flush()

for _, id in ipairs(reached(DEADLINES, tuning.expiries)) do
  local total, queue = struct.unpack(LEASE, redis.call('HGET', LEASES, id))
  grant(-1, total, queue, redis.call('HGET', LEASE_RECORDS, id), 0, 0)
  drop(id)
end
-- Nothing overtakes a message that is about to return, or a new queue that is still to be scheduled.
if #granted == 0 then claim(input.wants, firstScore(DUE)) end
save()
local hasMoved = #granted + #input.departures > 0
if hasMoved and input.intervalMs > 0 then redis.call('HSET', META, 'schedule', cmsgpack.pack(shared)) end
if hasMoved or jump > 0 or next(opened) or #settled > 0 then keepClock() end

local keys = reached(KEY_EXPIRIES, tuning.chores)
if #keys > 0 then
  redis.call('HDEL', KEY_IDS, unpack(keys))
  redis.call('ZREM', KEY_EXPIRIES, unpack(keys))
end

local slot, due = shared.pacedAt + input.intervalMs, firstScore(DUE)
local nextAt = math.min(slot > now and slot or due, firstScore(DEADLINES), now + 86400000)
if due <= now or #keys == tuning.chores then nextAt = now end
return { settled, granted, isCutShort and 1 or 0, tostring(nextAt - now), tostring(slot - now) }
