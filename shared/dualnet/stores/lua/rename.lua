-- Moves a class's samples to another name, and returns how many. Arguments: both names.
-- A label keeps the time at which it was given, so that it can still be taken back.
local old, new = ARGV[7], ARGV[8]
local ids = redis.call("ZRANGE", class_prefix .. old, 0, -1)
if old ~= new then
  for _, id in ipairs(ids) do
    local history = history_of(id)
    local current = history[#history]
    current[1] = new
    leave_class(id)
    join_class(id, new, current[2])
    set(id, "history", cjson.encode(history), "posted:" .. new, now)
  end
  announce(ids, "renamed", cjson.encode({ old, new }))
end
return finish(#ids)
