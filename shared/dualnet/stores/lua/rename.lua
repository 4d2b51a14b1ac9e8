-- Moves some of a class's samples to another name, and returns how many.
-- Arguments: the most to move, and both names.
-- A label keeps the time at which it was given, so that it can still be taken back.
local old, new = ARGV[8], ARGV[9]
local ids = redis.call("ZRANGE", class_prefix .. old, 0, ARGV[7] - 1)

local function rename_tests()
  local found = redis.call("HGETALL", tests)
  for at = 1, #found, 2 do
    local test = cjson.decode(found[at + 1])
    if test[1] == old then
      test[1] = new
      redis.call("HSET", tests, found[at], cjson.encode(test))
      redis.call("HINCRBY", meta, "test edition", 1)
    end
  end
end

for _, id in ipairs(ids) do
  local history = history_of(id)
  local current = history[#history]
  current[1] = new
  leave_class(id)
  join_class(id, new, current[2])
  set(id, "history", cjson.encode(history), "posted:" .. new, now)
end
if #ids > 0 then
  note_rename(old, new)
  rename_tests()
end
announce(ids, "renamed", cjson.encode({ old, new }))
return finish(#ids)
