-- Part of the dispatch script: leasing the oldest messages that may go now. sqlite/claim.ts does the same.

local granted = {} -- for each lease: the want's index or -1, the id, the queue, the records, the turn, the queue's turn
local isCutShort = false

local function grant(wantIndex, total, queue, records, turn, queueTurn)
  local at = #granted
  local id = string.format('%s.%d', input.step, at / 6 + 1)
  later('HSET', LEASES, id, struct.pack(LEASE, total, #queue, queue))
  later('HSET', LEASE_RECORDS, id, records)
  later('ZADD', DEADLINES, DEADLINE, id)
  granted[at + 1], granted[at + 2], granted[at + 3] = wantIndex, id, queue
  granted[at + 4], granted[at + 5], granted[at + 6] = records, turn, queueTurn
end

local function isPaced()
  return shared.pacedAt + input.intervalMs > now
end

-- `order` is that of its next record, `read` are its first records, and `run` is the lease that they are going into.
local function candidateOf(name, order)
  return { name = name, order = tonumber(order), queue = false, read = false, isRead = false, taken = 0, run = false }
end

-- The want's ready queues, oldest first.
local function candidatesOf(want, limit)
  local candidates = {}
  if want.queues then
    for _, name in ipairs(want.queues) do
      local order = redis.call('ZSCORE', READY .. want.lane, name)
      if order then candidates[#candidates + 1] = candidateOf(name, order) end
    end
    table.sort(candidates, function(a, b) return a.order < b.order end)
  else
    local ready = redis.call('ZRANGE', READY .. want.lane, 0, limit - 1, 'WITHSCORES')
    for at = 1, #ready, 2 do candidates[#candidates + 1] = candidateOf(ready[at], ready[at + 1]) end
  end
  return candidates
end

-- Restores a heap whose first entry has changed.
local function sink(heap)
  local entry, at, size = heap[1], 1, #heap
  while 2 * at <= size do
    local child = 2 * at
    if child < size and heap[child + 1].order < heap[child].order then child = child + 1 end
    if heap[child].order >= entry.order then break end
    heap[at], at = heap[child], child
  end
  heap[at] = entry
end

-- The candidate's first record that is not taken. The first read is of two at most, and the next of its `share`
-- of the claim if they are small. From there they double, so little is read in vain.
local function peek(candidate, share)
  local taken, read = candidate.taken, candidate.read
  if taken == #read and not candidate.isRead then
    local wanted = taken == 0 and math.min(share, 2) or math.max(taken, math.min(share, math.floor(2048 / #read[taken])))
    wanted = math.min(wanted, 128)
    local more = redis.call('LRANGE', candidate.queue.list, score(taken), score(taken + wanted - 1))
    for index = 1, #more do read[taken + index] = more[index] end
    candidate.isRead = #more < wanted
  end
  return read[taken + 1]
end

-- Merges the want's queues by order of arrival, up to `horizon`.
local function serve(want, horizon)
  local limit = math.min(want.leases, burst(input.intervalMs))
  local heap, visited, runs = candidatesOf(want, limit), {}, {}
  local messages, bytes = 0, 0
  local share = math.min(want.run, math.ceil(tuning.claimMessages / #heap) + 1)

  local function hasRoom(candidate, mayJoinRun)
    local queue = candidate.queue
    if queue.state.paused or queue.lane ~= want.lane or dueAt(queue) > now then return false end
    if mayJoinRun and candidate.run and #candidate.run < candidate.run.limit then return true end
    candidate.run = false
    return queue.state.leases < queue.concurrency and #runs < want.leases
  end

  local function take(candidate)
    local record = peek(candidate, share)
    if not record then return false end
    local size, _, arrivedAt, attempts = struct.unpack(HEADER, record)
    if not hasRoom(candidate, attempts == 0) then return false end
    local queue, state = candidate.queue, candidate.queue.state
    if not candidate.run then
      candidate.run = {
        queue = queue.name,
        limit = attempts == 0 and want.run or 1,
        turn = input.intervalMs > 0 and shared.turns + 1 or 0,
        queueTurn = queue.intervalMs > 0 and state.turns + 1 or 0,
      }
      runs[#runs + 1] = candidate.run
      state.leases, state.leasedArrivedAt = state.leases + 1, arrivedAt
    end
    candidate.run[#candidate.run + 1] = record
    candidate.taken, state.leased = candidate.taken + 1, state.leased + 1
    messages, bytes = messages + 1, bytes + size

    local readyAt = math.max(arrivedAt, state.notBefore)
    if input.intervalMs > 0 then readyAt = math.max(readyAt, takeTurn(shared, input.intervalMs, readyAt)) end
    if queue.intervalMs > 0 then takeTurn(state, queue.intervalMs, readyAt) end
    return true
  end

  local function isFull()
    return messages >= tuning.claimMessages or bytes >= tuning.claimBytes
  end

  -- Takes the rest of a run at once, with none of the checks that only a new run or a pace needs.
  local function fillRun(candidate)
    local run, first = candidate.run, messages
    for index = #run + 1, run.limit do
      local record = not isFull() and peek(candidate, share)
      if not record then break end
      local size, order, _, attempts = struct.unpack(HEADER, record)
      if attempts > 0 or order >= horizon then break end
      run[index], candidate.taken, messages, bytes = record, candidate.taken + 1, messages + 1, bytes + size
    end
    candidate.queue.state.leased = candidate.queue.state.leased + messages - first
  end

  while heap[1] and heap[1].order < horizon and not isPaced() do
    if isFull() then
      isCutShort = true
      break
    end
    local candidate = heap[1]
    if not candidate.queue then
      candidate.queue, candidate.read = open(candidate.name), {}
      visited[#visited + 1] = candidate
    end
    local isTaken = take(candidate)
    if isTaken and want.lane ~= 'print' and input.intervalMs + candidate.queue.intervalMs == 0 then fillRun(candidate) end
    local following = isTaken and hasRoom(candidate, true) and peek(candidate, share)
    if following then
      candidate.order = orderOf(following)
    else
      heap[1] = heap[#heap]
      heap[#heap] = nil
    end
    sink(heap)
  end

  for _, candidate in ipairs(visited) do
    -- It was filed under other rules, and stood in the way of one that is ready.
    if candidate.taken == 0 and #runs < want.leases then isCutShort = true end
    redis.call('LTRIM', candidate.queue.list, score(candidate.taken), '-1')
    later('ZREM', READY .. want.lane, candidate.name)
  end
  flush()
  for _, candidate in ipairs(visited) do file(candidate.queue) end
  flush()
  for _, run in ipairs(runs) do grant(want.index, #run, run.queue, table.concat(run), run.turn, run.queueTurn) end
  leasedChange = leasedChange + messages
end

-- The want with the oldest message goes first, since they share the pace.
local function claim(wants, horizon)
  if isPaced() then return end
  local hopeful = {}
  for index, want in ipairs(wants) do
    local oldest = candidatesOf(want, 1)[1]
    if oldest then want.index, want.order, hopeful[#hopeful + 1] = index - 1, oldest.order, want end
  end
  table.sort(hopeful, function(a, b) return a.order < b.order or (a.order == b.order and a.index < b.index) end)
  for _, want in ipairs(hopeful) do
    if not isPaced() then serve(want, horizon) end
  end
end
