-- Moves some of a class's samples to another name, and returns how many.
-- Arguments: the most to move, both names, and a merge's journal and name.
-- A label keeps the time at which it was given, so that it can still be taken back.
local old, new, journal, change = unpack(ARGV, 8, 11)
local ids = redis.call("ZRANGE", class_prefix .. old, 0, ARGV[7] - 1)

local function rename_tests()
  local found = redis.call("HGETALL", tests)
  for at = 1, #found, 2 do
    if cjson.decode(found[at + 1])[1] == old then
      relabel_test(found[at], new)
      if change ~= "" then
        note_in_journal(journal, TEST .. found[at], { merged = old, into = new, time = now })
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
  note_rename(old, new, change ~= "" and change or nil)
  rename_tests()
end
announce(ids, "renamed", cjson.encode({ old, new }))
return finish(#ids)
