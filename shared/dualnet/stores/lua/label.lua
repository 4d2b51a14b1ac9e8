-- Gives stored samples a label, and returns an outcome for each.
-- Arguments: the label, its giver, the change's journal and name, 1 if the class must exist,
-- 1 if the samples must have the label that follows, and the ids.
local label, by, journal, change = unpack(ARGV, 7, 10)
local class_is_gone = ARGV[11] == "1" and label ~= "" and redis.call("EXISTS", class_prefix .. label) == 0
local expected = ARGV[12] == "1" and ARGV[13]
local changed = {}

local function relabel(id)
  local digest, old_label, task = fields(id, "digest", "label", "task")
  local entry = change ~= "" and journal_entry(id, journal)
  if entry then
    return entry.wanted == label and "accepted" or "reused"
  elseif not digest then
    return "absent"
  elseif expected and expected ~= (old_label or "") then
    return "stale"
  elseif class_is_gone then
    return "class gone"
  elseif label == (old_label or "") then
    undoably(id, journal, change, label, function()
      confirm(id, now, by)
      unset(id, "change")
    end)
    return "duplicate"
  end
  local outcome, allowed = weigh(id, label, task)
  if allowed then
    undoably(id, journal, change, label, function()
      set(id, "late", 1)
      give(id, label, now, by)
    end)
    table.insert(changed, id)
  end
  return outcome
end

local outcomes = {}
for at = 14, #ARGV do
  table.insert(outcomes, relabel(ARGV[at]))
end
announce(changed)
return finish(outcomes)
