-- Input: { read, ... }, which names one of the functions below and holds its arguments. Reply: that function's.

local reads = {}

-- A QueueView as JSON.
local function view(name)
  local first, last = redis.call('LINDEX', LIST .. name, 0), redis.call('LINDEX', LIST .. name, -1)
  return cjson.encode({
    name = name,
    state = readState(name),
    waiting = redis.call('LLEN', LIST .. name),
    arrivedAt = first and struct.unpack('>d', first, 13) or nil,
    arrivalsSince = last and counter('order') - orderOf(last) or 0,
    now = now,
  })
end

function reads.totals()
  return cjson.encode({
    backlog = counter('backlog'),
    leased = counter('leased'),
    deadLetters = redis.call('ZCARD', DEAD),
    queues = redis.call('ZCARD', NAMES),
  })
end

function reads.queues()
  local views = redis.call('ZRANGEBYLEX', NAMES, '(' .. input.after, '+', 'LIMIT', 0, input.limit)
  for index, name in ipairs(views) do views[index] = view(name) end
  return views
end

function reads.queue()
  return { view(input.name), input.look > 0 and redis.call('LRANGE', LIST .. input.name, 0, input.look - 1) or {} }
end

function reads.deadLetters()
  return redis.call('ZRANGEBYSCORE', DEAD, input.after + 1, '+inf', 'LIMIT', 0, input.limit)
end

function reads.deadMessages()
  return #input.positions > 0 and redis.call('HMGET', DEAD_RECORDS, unpack(input.positions)) or {}
end

return reads[input.read]()
