-- Input: { sizes, queues, keys?, maxBacklog, idempotencyMs }: how many messages each batch has, and for all the messages
-- in a row their queues and idempotency keys, with '' for none. ARGV[3]: their records, back to back.
-- Reply: whether a queue was empty before, the batches that do not fit, and each repeat as { batch, index, first id }.

local records, queues, keys = ARGV[3], input.queues, input.keys
local counters = redis.call('HMGET', META, 'order', 'backlog')
local order, backlog = tonumber(counters[1]) or 0, tonumber(counters[2]) or 0
local byQueue, names, newKeys, full, repeats = {}, {}, {}, {}, {}
local pack, read, sub = struct.pack, struct.unpack, string.sub

-- Of the messages `first` to `last`, whose records start `at`: the first id of each repeat, their number, and the new keys.
local function checkKeys(first, last, at)
  local firstIds, repeated, batchKeys = {}, 0, {}
  for index = first, last do
    if keys[index] ~= '' then
      local key = #queues[index] .. ':' .. queues[index] .. keys[index]
      firstIds[index] = batchKeys[key] or newKeys[key] or redis.call('HGET', KEY_IDS, key)
      if firstIds[index] then repeated = repeated + 1 else batchKeys[key] = idAt(records, at) end
    end
    at = at + read('>I4', records, at)
  end
  return firstIds, repeated, batchKeys
end

local first, at = 1, 1
for batch, size in ipairs(input.sizes) do
  local last, firstIds, repeated, batchKeys = first + size - 1, nil, 0, nil
  if keys then firstIds, repeated, batchKeys = checkKeys(first, last, at) end
  local fits = repeated == size or backlog + size - repeated <= input.maxBacklog
  if not fits then
    full[#full + 1] = batch - 1
  elseif keys then
    for key, id in pairs(batchKeys) do newKeys[key] = id end
  end
  for index = first, last do
    local name, bytes = queues[index], read('>I4', records, at)
    if fits and keys and firstIds[index] then
      repeats[#repeats + 1] = { batch - 1, index - first, firstIds[index] }
    elseif fits then
      if not byQueue[name] then byQueue[name], names[#names + 1] = {}, name end
      local list = byQueue[name]
      order, backlog = order + 1, backlog + 1
      list[#list + 1] = pack(HEADER, bytes, order, now, 0, 0) .. sub(records, at + HEADER_BYTES, at + bytes - 1)
    end
    at = at + bytes
  end
  first = last + 1
end

-- The first write, which a full Redis refuses. It is made for repeats too, so that WAIT covers what they repeat.
redis.call('HSET', META, 'order', score(order), 'backlog', score(backlog))
for key, id in pairs(newKeys) do
  later('HSET', KEY_IDS, key, id)
  later('ZADD', KEY_EXPIRIES, score(now + input.idempotencyMs), key)
end
local woke = false
for _, name in ipairs(names) do woke = push(name, byQueue[name]) or woke end
flush()
if woke then announce() end
return { woke and 1 or 0, full, repeats }
