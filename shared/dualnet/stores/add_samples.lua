-- Stores samples, each with the event that announces its label, in one atomic write.
-- ARGV: the key prefix of samples, the time, the three bounds, then six values a sample.
local meta, all, unlabeled, events, classes = unpack(KEYS)
local prefix, now = ARGV[1], ARGV[2]
local max_labeled, max_unlabeled, max_classes = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])

local function add(id, digest, image, label, task, class)
  local key, posted = prefix .. id, "posted:" .. label
  local old_digest, old_label, old_class, was_posted =
    unpack(redis.call("HMGET", key, "digest", "label", "class", posted))
  if old_digest and old_digest ~= digest then
    return "conflict"
  end
  -- A label that was posted before is a retry, and must not undo a later correction.
  if old_digest and (label == "" or was_posted) then
    return (label == "" or label == old_label) and "duplicate" or "outdated"
  end
  local labeled = redis.call("ZCARD", all) - redis.call("ZCARD", unlabeled)
  if label ~= "" and not old_class and labeled >= max_labeled then
    return "full"
  end
  local founds = label ~= "" and redis.call("HEXISTS", classes, class) == 0
  if founds and redis.call("HLEN", classes) >= max_classes then
    return "too many classes"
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
    local event = redis.call("HINCRBY", meta, "event", 1)
    redis.call("HSET", key, "label", label, "class", class, "event", event, posted, now)
    redis.call("HINCRBY", key, "labels", 1)
    redis.call("ZREM", unlabeled, id)
    redis.call("XADD", events, event, "id", id)
    redis.call("HINCRBY", classes, class, 1)
    if old_class and redis.call("HINCRBY", classes, old_class, -1) == 0 then
      redis.call("HDEL", classes, old_class)
    end
  end
  return founds and "founded" or "accepted"
end

local outcomes = {}
for first = 6, #ARGV, 6 do
  table.insert(outcomes, add(unpack(ARGV, first, first + 5)))
end
while redis.call("ZCARD", unlabeled) > max_unlabeled do
  local oldest = redis.call("ZPOPMIN", unlabeled)[1]
  redis.call("ZREM", all, oldest)
  redis.call("DEL", prefix .. oldest)
end
return { redis.call("HINCRBY", meta, "event", 0), outcomes }
