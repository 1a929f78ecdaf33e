-- Reads the ledger, and the calls that were added since the last read.
-- KEYS: ledger, calls (a stream)
-- ARGV: the id of the last call seen, or 0; most calls to read
-- Reply: { { seconds, microseconds }, ledger or '', stream entries }

-- Ids are times. Once Redis has lost the last call seen, a clock that is behind gives new calls lower ones.
local isKept = #redis.call('XRANGE', KEYS[2], ARGV[1], ARGV[1]) > 0
return {
  redis.call('TIME'),
  redis.call('GET', KEYS[1]) or '',
  redis.call('XRANGE', KEYS[2], isKept and '(' .. ARGV[1] or '-', '+', 'COUNT', ARGV[2]),
}
