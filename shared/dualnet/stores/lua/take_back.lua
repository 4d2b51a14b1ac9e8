-- Takes back the labels of a span of time, and returns how many.
-- Arguments: its start and its end, and 1 to give each sample the label that it had before.
local since, restores = tonumber(ARGV[7]), ARGV[9] == "1"
local ids = redis.call("ZRANGEBYSCORE", labeled, ARGV[7], ARGV[8])
for _, id in ipairs(ids) do
  local before = { "", now }
  for _, entry in ipairs(restores and history_of(id) or {}) do
    if tonumber(entry[2]) < since then
      before = entry
    end
  end
  give(id, unpack(before))
end
announce(ids)
return finish(#ids)
