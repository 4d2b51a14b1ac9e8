-- Lists the labelled samples by class and by time, as format 1 and backups do not, and counts
-- digests and sources, as formats 1 and 2 and backups do not.
local function history_from_posted_labels(id)
  local history = {}
  for _, field in ipairs(redis.call("HKEYS", sample_prefix .. id)) do
    local label = string.match(field, "^posted:(.*)")
    if label then
      table.insert(history, { label, fields(id, field) })
    end
  end
  -- Labels that came in one request share their time, and the current one must be last.
  local current = fields(id, "label")
  table.sort(history, function(a, b)
    return a[1] ~= current and (b[1] == current or tonumber(a[2]) < tonumber(b[2]))
  end)
  return history
end

for _, id in ipairs(redis.call("ZDIFF", 2, all, unlabeled)) do
  if not fields(id, "history") then
    set(id, "history", cjson.encode(history_from_posted_labels(id)))
  end
  local history = history_of(id)
  local label, time = unpack(history[#history])
  redis.call("ZADD", class_prefix .. label, redis.call("ZSCORE", all, id), id)
  redis.call("ZADD", labeled, time, id)
end
redis.call("DEL", digests)
for _, id in ipairs(redis.call("ZRANGE", all, 0, -1)) do
  count_digest(id, 1)
end
local queued = redis.call("ZRANGE", unlabeled, 0, -1, "WITHSCORES")
for at = 1, #queued, 2 do
  enqueue(queued[at], queued[at + 1])
end
return finish(0)
