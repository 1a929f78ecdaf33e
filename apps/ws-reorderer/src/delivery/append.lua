-- Appends the messages that the stream lacks, and stores each key's position, in one step.
--
-- KEYS[1]  the stream
-- KEYS[2]  positions: key -> "epoch first firstChecksum last lastChecksum writtenMs"
-- KEYS[3]  this instance's epochs: key -> "streamId offset replaying". Instances count epochs from their own start,
--          so each keeps the offset from its count to the shared one.
-- ARGV[1]  the length to trim the stream to, or ""
-- ARGV[2]  how many milliseconds this instance has run, or "" if it resumed at a cursor and so is known to repeat some
-- ARGV[3]  how many of the messages have waited long enough for another instance to fill a hole before them
-- ARGV[4]  JSON: for each run of messages, [count, key, streamId, epoch]
-- ARGV[5]  JSON: for each message, what it follows ("" for anything) and its sequence, both in decimal
-- ARGV[6…] the messages
--
-- Returns a letter for each message until one must wait, and the holes that were left, as [index, last position]:
--   a  appended
--   d  the stream has it
--   l  from before the stream began
--   r  behind a position that nobody is moving: perhaps a restart

local stream, positions, offsets = KEYS[1], KEYS[2], KEYS[3]
local time = redis.call('TIME')
local nowMs = time[1] * 1000 + math.floor(time[2] / 1000)
local startedMs, overdue = nowMs - (tonumber(ARGV[2]) or nowMs), tonumber(ARGV[3])
local numbers = cjson.decode(ARGV[5])

-- Lua's numbers would round past 2^53.
local function below(a, b)
  local negative = a:byte() == 45
  if negative ~= (b:byte() == 45) then return negative end
  if negative then a, b = b, a end
  return #a < #b or (#a == #b and a < b)
end

local function checksumOf(data) return redis.sha1hex(data):sub(1, 12) end

local function fieldsOf(hash, key, count)
  return (redis.call('HGET', hash, key) or ''):match(('(%S+) ?'):rep(count))
end

local states = {}

local function stateOf(key, streamId, epoch)
  local state = states[key]
  if not state then
    local shared, first, firstChecksum, last, lastChecksum, writtenMs = fieldsOf(positions, key, 6)
    local id, offset, replaying = fieldsOf(offsets, key, 3)
    state = {
      epoch = tonumber(shared) or 0, first = first, firstChecksum = firstChecksum, last = last, lastChecksum = lastChecksum,
      writtenMs = tonumber(writtenMs), streamId = tonumber(id), offset = tonumber(offset), replaying = replaying == '1',
    }
    states[key] = state
  end
  if state.streamId ~= streamId then
    state.streamId, state.offset, state.adopted = streamId, state.epoch - epoch, true
  end
  return state
end

local function verdictOn(state, epoch, after, sequence, data, mayWait)
  local shared = epoch + state.offset
  if not state.last or shared > state.epoch then
    state.epoch, state.first, state.firstChecksum = shared, sequence, checksumOf(data)
    return 'a'
  end
  if shared < state.epoch then
    -- Another instance has begun a new epoch. Meeting its last message shows that this one is in it too.
    if sequence == state.last and checksumOf(data) == (state.data and checksumOf(state.data) or state.lastChecksum) then
      state.offset, state.adopted = state.epoch - epoch, true
      return 'd'
    end
    if not below(state.last, sequence) then return 'd' end
    return not mayWait and 'r' or nil
  end
  if below(state.last, sequence) then
    if after == '' or after == state.last or below(after, state.last) then return 'a' end
    return not mayWait and 'hole' or nil
  end
  if sequence == state.last then return 'd' end
  if sequence == state.first and checksumOf(data) == state.firstChecksum then state.replaying, state.adopted = true, true end
  if state.writtenMs < startedMs and not state.replaying then return 'r' end
  return below(sequence, state.first) and 'l' or 'd'
end

local verdicts, holes = {}, {}

local function append()
  local index = 0
  for _, run in ipairs(cjson.decode(ARGV[4])) do
    local count, key, streamId, epoch = unpack(run)
    local state = stateOf(key, streamId, epoch)
    for _ = 1, count do
      index = index + 1
      local sequence, data = numbers[2 * index], ARGV[5 + index]
      local verdict = verdictOn(state, epoch, numbers[2 * index - 1], sequence, data, index > overdue)
      if not verdict then return end
      if verdict == 'hole' then verdict, holes[#holes + 1] = 'a', { index - 1, state.last } end
      if verdict == 'a' then
        redis.call('XADD', stream, '*', 'message', data, 'key', key, 'sequence', sequence)
        state.last, state.data, state.writtenMs = sequence, data, nowMs
      end
      verdicts[index] = verdict
    end
  end
end

append()
for key, state in pairs(states) do
  if state.data then
    local fields = { state.epoch, state.first, state.firstChecksum, state.last, checksumOf(state.data), nowMs }
    redis.call('HSET', positions, key, ('%d %s %s %s %s %d'):format(unpack(fields)))
  end
  if state.adopted then
    redis.call('HSET', offsets, key, ('%d %d %d'):format(state.streamId, state.offset, state.replaying and 1 or 0))
  end
end
redis.call('EXPIRE', offsets, 7 * 24 * 3600)
if ARGV[1] ~= '' then redis.call('XTRIM', stream, 'MAXLEN', '~', ARGV[1]) end
return { table.concat(verdicts), holes }
