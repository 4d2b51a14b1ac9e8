-- Appends an event for every labelled sample, and returns the event before the first of them.
local before = redis.call("HINCRBY", meta, "event", 0)
for _, id in ipairs(redis.call("ZDIFF", 2, all, unlabeled)) do
  announce({ id })
end
return finish(before)
