-- Reads the ledger, and the calls that were added since the last read.
-- KEYS: ledger, calls (a stream)
-- ARGV: the id of the last call seen, or 0
-- Reply: { { seconds, microseconds }, ledger or '', stream entries }
return {
  redis.call('TIME'),
  redis.call('GET', KEYS[1]) or '',
  redis.call('XRANGE', KEYS[2], '(' .. ARGV[1], '+'),
}
