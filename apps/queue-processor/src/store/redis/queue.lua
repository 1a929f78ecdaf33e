-- Part of the dispatch script: a queue as a step sees it. ARGV[3] is the Rules as JSON.

local rules = cjson.decode(ARGV[3])
local opened = {}
local leasedChange, backlogChange = 0, 0

-- As `matches` in rules.ts.
local function matches(parts, name)
  local first, last = parts[1], parts[#parts]
  local from = #first + 1
  if string.sub(name, 1, #first) ~= first then return false end
  for index = 2, #parts - 1 do
    local _, ends = string.find(name, parts[index], from, true)
    if not ends then return false end
    from = ends + 1
  end
  local lastAt = #name - #last + 1
  return lastAt >= from and string.sub(name, lastAt) == last
end

local function ruleOf(name)
  if rules.named[name] then return rules.named[name] end
  for _, rule in ipairs(rules.patterns) do
    if matches(rule.parts, name) then return rule end
  end
end

-- Its state is saved as the step ends.
local function open(name)
  if not opened[name] then
    local state, rule = readState(name), ruleOf(name)
    opened[name] = {
      name = name,
      list = LIST .. name,
      state = state,
      lane = rule.lane,
      intervalMs = state.intervalMs or rule.intervalMs,
      concurrency = state.concurrency or rule.concurrency,
    }
  end
  return opened[name]
end

local function dueAt(queue)
  return math.max(queue.state.notBefore, queue.state.pacedAt + queue.intervalMs)
end

-- Files a queue that is in neither DUE nor READY by what it waits for. A paused or busy one waits for an edit or a
-- settlement, and is filed nowhere. A drained one is remembered until its pace would let it deliver again.
local function file(queue)
  local state, due = queue.state, dueAt(queue)
  if state.paused or state.leases >= queue.concurrency then return end
  if due > now then return later('ZADD', DUE, score(due), queue.name) end
  local first = redis.call('LINDEX', queue.list, '0')
  if first then return later('ZADD', READY .. queue.lane, score(orderOf(first)), queue.name) end
  local restsUntil = state.wentAt + queue.intervalMs
  if restsUntil > now then return later('ZADD', DUE, score(restsUntil), queue.name) end
  queue.forgotten = state.leases == 0 and not state.intervalMs and not state.concurrency
end

local function save()
  for name, queue in pairs(opened) do
    if queue.forgotten then
      later('HDEL', STATES, name)
      later('ZREM', NAMES, name)
    else
      later('HSET', STATES, name, cmsgpack.pack(queue.state))
    end
  end
  flush()
  count('leased', leasedChange)
  count('backlog', backlogChange)
end
