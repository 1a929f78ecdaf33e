-- Part of the dispatch script: policy/schedule.ts in Lua, with `now` from the prelude. ARGV[4] is the TUNING as JSON.

local tuning = cjson.decode(ARGV[4])

local function turnsPerRound(intervalMs)
  return math.ceil(tuning.roundMs / intervalMs - 1e-9)
end

local function burst(intervalMs)
  return math.floor(tuning.catchUpMs / intervalMs) + 1
end

local function takeTurn(schedule, intervalMs, readyAt)
  local due = schedule.pacedAt + intervalMs
  local slot = now - due > tuning.outageMs and now or math.max(due, now - tuning.catchUpMs, math.min(readyAt, now))
  schedule.turns = schedule.turns + 1
  schedule.wentAt = math.max(schedule.wentAt + intervalMs, slot)
  schedule.pacedAt = schedule.turns % turnsPerRound(intervalMs) == 0 and schedule.wentAt or slot
  return slot
end

-- `departure.at` is on the caller's clock, which read `askedAt` no later than now.
local function depart(schedule, intervalMs, turn, departure)
  if turn == 0 or intervalMs == 0 then return end
  local at, slackMs = now - (input.askedAt - departure.at), departure.slackMs
  local wentAt = math.min(
    at + (schedule.turns - turn) * intervalMs,
    math.max(schedule.wentAt, at) + departure.messages * intervalMs,
    at + tuning.roundMs
  )
  local isRoundOver = turn <= schedule.turns - schedule.turns % turnsPerRound(intervalMs)
  schedule.wentAt = math.max(schedule.wentAt, wentAt - slackMs)
  schedule.pacedAt = math.max(schedule.pacedAt, wentAt - (isRoundOver and slackMs or tuning.catchUpMs))
end

-- That of the pace across all queues.
local packedShared = redis.call('HGET', META, 'schedule')
local shared = packedShared and cmsgpack.unpack(packedShared) or { turns = 0, pacedAt = 0, wentAt = 0 }
