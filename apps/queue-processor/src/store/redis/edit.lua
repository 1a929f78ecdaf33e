-- Input: { edit, ... }, which names one of the functions below and holds its arguments. Reply: that function's.

local edits = {}

local function editState(queue, edit)
  local state = readState(queue)
  edit(state)
  redis.call('HSET', STATES, queue, cmsgpack.pack(state))
  redis.call('ZADD', NAMES, 0, queue)
  redis.call('ZADD', DUE, 0, queue)
end

function edits.configure()
  editState(input.queue, function(state)
    for name, value in pairs(input.change) do state[name] = value ~= cjson.null and value or nil end
    if input.change.paused == false then state.notBefore = now end
  end)
end

function edits.purge()
  local waiting = redis.call('LLEN', LIST .. input.queue)
  redis.call('UNLINK', LIST .. input.queue)
  count('backlog', -waiting)
  editState(input.queue, function(state)
    state.purgedTo, state.notBefore, state.lastFailure = counter('order'), 0, nil
  end)
  return waiting
end

function edits.removeDeadLetters()
  local removed = 0
  for _, position in ipairs(input.positions) do
    local letter = redis.call('ZRANGEBYSCORE', DEAD, position, position)[1]
    if letter and input.replay then
      local record = redis.call('HGET', DEAD_RECORDS, position)
      local header = struct.pack(HEADER, #record, redis.call('HINCRBY', META, 'order', 1), now, 0, 0)
      push(cjson.decode(letter).queue, { header .. string.sub(record, HEADER_BYTES + 1) })
    end
    redis.call('HDEL', DEAD_RECORDS, position)
    removed = removed + redis.call('ZREMRANGEBYSCORE', DEAD, position, position)
  end
  flush()
  if not input.replay then count('backlog', -removed) end
  return removed
end

allowWhenFull()
keepClock()
announce()
return edits[input.edit]()
