-- Replaces the ledger and adds calls, unless another instance has changed the ledger.
-- KEYS: ledger, calls (a stream)
-- ARGV: the ledger as it was read, the new ledger, milliseconds to keep a call, most calls to keep, each new call
-- Reply: 1 if written, or 0
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end

redis.call('SET', KEYS[1], ARGV[2])
for index = 5, #ARGV do
  local id = redis.call('XADD', KEYS[2], 'MAXLEN', ARGV[4], '*', 'json', ARGV[index])
  local oldestMs = math.max(0, string.match(id, '%d+') - ARGV[3])
  redis.call('XTRIM', KEYS[2], 'MINID', string.format('%.0f', oldestMs))
end
return 1
