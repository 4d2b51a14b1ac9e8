-- Appends an event for every labelled sample, and returns the event before the first of them.
-- ARGV: the key prefix of samples.
local meta, all, unlabeled, events = unpack(KEYS)
local before = redis.call("HINCRBY", meta, "event", 0)
for _, id in ipairs(redis.call("ZDIFF", 2, all, unlabeled)) do
  local event = redis.call("HINCRBY", meta, "event", 1)
  redis.call("HSET", ARGV[1] .. id, "event", event)
  redis.call("XADD", events, event, "id", id)
end
return before
