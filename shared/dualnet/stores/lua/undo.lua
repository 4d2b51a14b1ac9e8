-- Puts samples back as they were before a change, and returns an outcome for each.
-- Arguments: the change's journal and name, and the ids.
local journal, change, all_renames, changed = ARGV[7], ARGV[8], renames(), {}

local function restore(id, label, was)
  local history = cjson.decode(was.history or "[]")
  local last = history[#history]
  if was.history ~= fields(id, "history") then -- Or else the change only confirmed the label.
    give(id, label, last and last[2] or now)
    table.insert(changed, id)
  end
  if last then
    last[1] = label
    was.history = cjson.encode(history)
  end
  for field, value in pairs(was) do
    if value then
      set(id, field, value)
    else
      redis.call("HDEL", sample_prefix .. id, field)
    end
  end
end

local function undo(id)
  local entry = journal_entry(id, journal)
  local digest, last_change, task = fields(id, "digest", "change", "task")
  if entry and entry.undone then
    return "accepted"
  elseif not digest then
    return "absent"
  elseif not entry or last_change ~= change then
    return "stale"
  end
  local label = name_now(entry.label, entry.time, all_renames)
  local outcome, allowed = weigh(id, label, task)
  if allowed then
    restore(id, label, entry.was)
    -- The entry stays, so that a late repeat of the change does nothing.
    redis.call("HSET", journal, id, cjson.encode({ wanted = entry.wanted, undone = true }))
  end
  return outcome
end

local outcomes = {}
for at = 9, #ARGV do
  table.insert(outcomes, undo(ARGV[at]))
end
announce(changed)
return finish(outcomes)
