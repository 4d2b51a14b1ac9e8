-- Puts samples back as they were before a change, and returns an outcome for each.
-- Arguments: the change's journal and name, and the ids.
local journal, change, all_renames, changed = ARGV[7], ARGV[8], {}, {}

-- A merge that is undone no longer leads from the old name to the new.
for _, rename in ipairs(renames()) do
  if rename[4] ~= change then
    table.insert(all_renames, rename)
  end
end
if #all_renames < #renames() then
  redis.call("HSET", meta, "renames", #all_renames > 0 and cjson.encode(all_renames) or "[]")
end

local function restore(id, label, was)
  local history = cjson.decode(was.history or "[]")
  local last = history[#history]
  if was.history ~= fields(id, "history") then -- Or else the change was only about a confirmation.
    give(id, label, last and last[2] or now)
    table.insert(changed, id)
  end
  if last then
    last[1] = label
    was.history = cjson.encode(history)
  end
  confirm(id, was.confirmed, was.confirmer)
  for field, value in pairs(was) do
    if value then
      set(id, field, value)
    else
      unset(id, field)
    end
  end
end

local function unmerge(id, entry)
  local label, task = fields(id, "label", "task")
  local history = history_of(id)
  if not label or history[#history][2] ~= entry.given then
    return "stale"
  end
  local outcome, allowed = weigh(id, entry.merged, task)
  if allowed then
    move(id, entry.merged)
    table.insert(changed, id)
    redis.call("HSET", journal, id, cjson.encode({ undone = true }))
  end
  return outcome
end

local function unmerge_test(digest, entry)
  local test = redis.call("HGET", tests, digest)
  if test and cjson.decode(test)[1] == name_now(entry.into, entry.time, all_renames) then
    relabel_test(digest, entry.merged)
  end
  redis.call("HDEL", journal, TEST .. digest)
  return "test"
end

local function undo(id)
  local entry = journal_entry(id, journal)
  local digest, last_change, task = fields(id, "digest", "change", "task")
  if entry and entry.undone then
    return "accepted"
  elseif entry and entry.into then
    return unmerge_test(id:sub(#TEST + 1), entry)
  elseif not digest then
    return "absent"
  elseif entry and entry.merged then
    return unmerge(id, entry)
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
