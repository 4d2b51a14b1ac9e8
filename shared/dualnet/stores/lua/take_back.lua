-- Takes back some of the labels and confirmations of a span of time, and returns how many.
-- Arguments: the most to take, its start and end, 1 to give each sample its label from before,
-- who takes them back, and the change's journal and name.
local since, restores, all_renames = tonumber(ARGV[8]), ARGV[10] == "1", renames()
local by, journal, change = unpack(ARGV, 11, 13)

local function label_from_before(id)
  local history = history_of(id)
  for at = #history - 1, 1, -1 do
    local label, time, giver = unpack(history[at])
    if tonumber(time) < since then
      return name_now(label, history[at + 1][4] or history[at + 1][2], all_renames), time, giver
    end
  end
end

local ids = redis.call("ZRANGEBYSCORE", labeled, ARGV[8], ARGV[9], "LIMIT", 0, ARGV[7])
for _, id in ipairs(ids) do
  local label, time, giver = label_from_before(id)
  undoably(id, journal, change, nil, function()
    if restores and label and label ~= "" and select(2, weigh(id, label, fields(id, "task"))) then
      give(id, label, time, giver, now)
    else
      give(id, "", now, by)
    end
  end)
end
announce(ids)

-- A label that is older than the span stays, and can be a suspect again.
local kept = redis.call("ZRANGEBYSCORE", confirmations, ARGV[8], ARGV[9], "LIMIT", 0, ARGV[7] - #ids)
for _, id in ipairs(kept) do
  undoably(id, journal, change, nil, function()
    confirm(id, nil)
  end)
end
return finish(#ids + #kept)
