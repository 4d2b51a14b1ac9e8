-- Takes back some of the labels of a span of time, and returns how many.
-- Arguments: the most to take, its start and end, and 1 to give each sample its label from before.
local since, restores, all_renames = tonumber(ARGV[8]), ARGV[10] == "1", renames()

-- Under the name that its class has now.
local function label_from_before(id)
  local history = history_of(id)
  for at = #history - 1, 1, -1 do
    local label, time = unpack(history[at])
    if tonumber(time) < since then
      local replaced_at = tonumber(history[at + 1][2])
      for _, rename in ipairs(all_renames) do
        if rename[1] == label and tonumber(rename[3]) > replaced_at then
          label = rename[2]
        end
      end
      return label, time
    end
  end
end

local ids = redis.call("ZRANGEBYSCORE", labeled, ARGV[8], ARGV[9], "LIMIT", 0, ARGV[7])
for _, id in ipairs(ids) do
  local label, time = label_from_before(id)
  if restores and label and label ~= "" and select(2, weigh(id, label, fields(id, "task"))) then
    give(id, label, time)
  else
    give(id, "", now)
  end
end
announce(ids)
return finish(#ids)
