-- Input: { batches: { queues, keys? }[], maxBacklog, idempotencyMs }, with '' for a message that has no key.
-- ARGV[3]: the records of all the batches, back to back.
-- Reply: whether a queue was empty before, then for each batch 'full' or its repeats as index, id, index, id...

local records, at = ARGV[3], 1
local order, backlog = counter('order'), counter('backlog')
local firstOrder = order
local byQueue, queues, newKeys, replies = {}, {}, {}, {}

for number, batch in ipairs(input.batches) do
  local starts, repeats, batchKeys, fresh = {}, {}, {}, 0
  for index, queue in ipairs(batch.queues) do
    local key = batch.keys and batch.keys[index] or ''
    local firstId
    if key ~= '' then
      key = #queue .. ':' .. queue .. key
      firstId = batchKeys[key] or newKeys[key] or redis.call('HGET', KEY_IDS, key)
      if not firstId then batchKeys[key] = idAt(records, at) end
    end
    if firstId then
      repeats[#repeats + 1] = index - 1
      repeats[#repeats + 1] = firstId
    else
      fresh = fresh + 1
    end
    starts[index] = not firstId and at
    at = at + struct.unpack('>I4', records, at)
  end

  if fresh > 0 and backlog + fresh > input.maxBacklog then
    replies[number] = 'full'
  else
    replies[number], backlog = repeats, backlog + fresh
    for key, id in pairs(batchKeys) do newKeys[key] = id end
    for index, queue in ipairs(batch.queues) do
      local start = starts[index]
      if start then
        if not byQueue[queue] then byQueue[queue], queues[#queues + 1] = {}, queue end
        local list, size = byQueue[queue], struct.unpack('>I4', records, start)
        local rest = string.sub(records, start + HEADER_BYTES, start + size - 1)
        order = order + 1
        list[#list + 1] = struct.pack(RECORD, size, order, now, 0, 0, rest)
      end
    end
  end
end

-- The first write, which a full Redis refuses. It is made for repeats too, so that WAIT covers what they repeat.
redis.call('HINCRBY', META, 'order', order - firstOrder)
count('backlog', order - firstOrder)
for key, id in pairs(newKeys) do
  later('HSET', KEY_IDS, key, id)
  later('ZADD', KEY_EXPIRIES, score(now + input.idempotencyMs), key)
end
local woke = false
for _, queue in ipairs(queues) do woke = push(queue, byQueue[queue]) or woke end
flush()
if woke then announce() end
return { woke and 1 or 0, replies }
