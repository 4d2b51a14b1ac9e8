-- Moves some of a class's samples to another name, and returns how many.
-- Arguments: the most to move, both labels, a merge's journal and name, and both names of the class.
-- With tags, the labels are sets that have that class, and an empty new name takes it away.
-- A label keeps the time at which it was given, so that it can still be taken back.
local old, new, journal, change, old_name, new_name = unpack(ARGV, 8, 13)
local ids = redis.call("ZRANGE", class_prefix .. old, 0, ARGV[7] - 1)

local function rename_tests()
  local found = redis.call("HGETALL", tests)
  for at = 1, #found, 2 do
    local before = cjson.decode(found[at + 1])[1]
    local after = with_name(before, old_name, new_name)
    if after ~= before then
      relabel_test(found[at], after)
      if change ~= "" then
        note_in_journal(journal, TEST .. found[at], { merged = before, into = after, time = now })
      end
    end
  end
end

for _, id in ipairs(ids) do
  if change ~= "" then
    local history = history_of(id)
    note_in_journal(journal, id, { merged = old, given = history[#history][2], time = now })
  end
  move(id, new)
end
if #ids > 0 then
  note_rename(old_name, new_name, change ~= "" and change or nil)
  if new_name ~= "" then
    rename_tests()
  end
end
announce(ids, "renamed", cjson.encode({ old, new }))
return finish(#ids)
