-- Puts samples in the lists and counts that formats 1 to 3 and backups lack. This must happen once.
-- Arguments: each sample's id, and the file that takes the place of the image in it, if it has one.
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

local function index(id, file)
  local digest, label = fields(id, "digest", "label")
  if file ~= "" and file ~= digest then
    set(id, "file", file)
  end
  unset(id, "image")
  count_image(id, 1)
  if not label then
    local place = redis.call("ZSCORE", unlabeled, id)
    dequeue(id)
    return enqueue(id, place)
  end
  if not fields(id, "history") then
    set(id, "history", cjson.encode(history_from_posted_labels(id)))
  end
  local history = history_of(id)
  redis.call("ZADD", class_prefix .. label, redis.call("ZSCORE", all, id), id)
  redis.call("ZADD", labeled, history[#history][2], id)
  confirm(id, fields(id, "confirmed", "confirmer"))
end

for at = 7, #ARGV, 2 do
  index(ARGV[at], ARGV[at + 1])
end
return finish(0)
