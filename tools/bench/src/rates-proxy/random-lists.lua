-- For wrk: asks for 1 to 10 random pairs of `codes`, which the benchmark defines above this text.
-- The seed differs for each run, or a cache that was warmed by one would know every request of the next.
math.randomseed(os.time())

function request()
  local pairs = {}
  for index = 1, math.random(10) do
    local from = math.random(#codes)
    local to = (from + math.random(#codes - 1) - 1) % #codes + 1
    pairs[index] = codes[from] .. codes[to]
  end
  return wrk.format(nil, '/rates?pair=' .. table.concat(pairs, '&pair='))
end
