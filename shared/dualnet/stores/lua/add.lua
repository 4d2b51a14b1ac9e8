-- Stores samples, each with the event that announces its label.
-- Arguments: the bound on unlabelled samples, then six values a sample.
local function add(id, digest, image, label, task, sha1)
  local old_digest, old_label, old_task, was_posted =
    fields(id, "digest", "label", "task", "posted:" .. label)
  -- An export holds the image as it is stored, under the id of the original. Either may come first.
  local is_other = old_digest and digest ~= old_digest and digest ~= id
  if is_other and redis.sha1hex(fields(id, "image")) ~= sha1 then
    return "conflict"
  elseif old_digest and (label == "" or label == old_label) then
    return "duplicate"
  elseif was_posted then -- A retry must not undo a later correction.
    return "outdated"
  end
  local outcome, allowed = "accepted", true
  if label ~= "" then
    outcome, allowed = weigh(id, label, task ~= "" and task or old_task)
  end
  if not allowed then
    return outcome
  end

  if old_digest then
    set(id, "late", 1)
  else
    local arrival = redis.call("HINCRBY", meta, "arrival", 1)
    set(id, "digest", digest, "image", image, "stored_at", now)
    redis.call("ZADD", all, arrival, id)
    redis.call("ZADD", unlabeled, arrival, id)
  end
  if task ~= "" then
    set(id, "task", task)
  end
  if label ~= "" then
    give(id, label, now)
    announce({ id })
  end
  return outcome
end

local outcomes = {}
for first = 8, #ARGV, 6 do
  table.insert(outcomes, add(unpack(ARGV, first, first + 5)))
end
while redis.call("ZCARD", unlabeled) > tonumber(ARGV[7]) do
  erase(redis.call("ZRANGE", unlabeled, 0, 0)[1])
end
return finish(outcomes)
