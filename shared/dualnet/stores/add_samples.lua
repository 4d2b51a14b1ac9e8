-- Stores samples, each with the event that announces its label, in one atomic write.
-- ARGV: the key prefix of samples, the two bounds, the time, then five values a sample.
local meta, all, unlabeled, events = unpack(KEYS)
local prefix, max_labeled, max_unlabeled, now = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]

local function add(id, digest, image, label, task)
  local key, posted = prefix .. id, "posted:" .. label
  local old_digest, old_label, was_posted =
    unpack(redis.call("HMGET", key, "digest", "label", posted))
  if old_digest and old_digest ~= digest then
    return "conflict"
  end
  -- A label that was posted before is a retry, and must not undo a later correction.
  if old_digest and (label == "" or was_posted) then
    return "duplicate"
  end
  local labeled = redis.call("ZCARD", all) - redis.call("ZCARD", unlabeled)
  if label ~= "" and not old_label and labeled >= max_labeled then
    return "full"
  end

  if not old_digest then
    local arrival = redis.call("HINCRBY", meta, "arrival", 1)
    redis.call("HSET", key, "digest", digest, "image", image)
    redis.call("ZADD", all, arrival, id)
    redis.call("ZADD", unlabeled, arrival, id)
  end
  if task ~= "" then
    redis.call("HSET", key, "task", task)
  end
  if label ~= "" then
    redis.call("HSET", key, "label", label, posted, now)
    redis.call("HINCRBY", key, "labels", 1)
    redis.call("ZREM", unlabeled, id)
    redis.call("XADD", events, redis.call("HINCRBY", meta, "event", 1), "id", id)
  end
  return "accepted"
end

local outcomes = {}
for first = 5, #ARGV, 5 do
  table.insert(outcomes, add(unpack(ARGV, first, first + 4)))
end
while redis.call("ZCARD", unlabeled) > max_unlabeled do
  local oldest = redis.call("ZPOPMIN", unlabeled)[1]
  redis.call("ZREM", all, oldest)
  redis.call("DEL", prefix .. oldest)
end
return { redis.call("HINCRBY", meta, "event", 0), outcomes }
