-- Appends an event for every labelled sample, and returns the event before the first of them.
local meta, all, unlabeled, events = unpack(KEYS)
local before = redis.call("HINCRBY", meta, "event", 0)
for _, id in ipairs(redis.call("ZDIFF", 2, all, unlabeled)) do
  redis.call("XADD", events, redis.call("HINCRBY", meta, "event", 1), "id", id)
end
return before
