-- Stores samples, each with the event that announces its label.
-- Arguments: the bound on unlabelled samples, the labels' giver, 1 to overrule later corrections,
-- then nine values a sample.
local by, overrules = ARGV[8], ARGV[9] == "1"

-- Two files may hold one image. It keeps the first one's name, and only that one's metadata.
local function describe(id, name, metadata)
  if name ~= "" then
    redis.call("HSETNX", sample_prefix .. id, "name", name)
  end
  if metadata ~= "" and (name == "" or name == fields(id, "name") or not fields(id, "metadata")) then
    set(id, "metadata", metadata)
  end
end

local function add(id, digest, image, label, task, sha1, source)
  local old_digest, old_label, old_task, was_posted =
    fields(id, "digest", "label", "task", "posted:" .. label)
  -- An export holds the image as it is stored, under the id of the original. Either may come first.
  local is_other = old_digest and digest ~= old_digest and digest ~= id
  if is_other and redis.sha1hex(fields(id, "image")) ~= sha1 then
    return "conflict"
  elseif not old_digest and redis.call("HEXISTS", tests, digest) == 1 then
    return "tested"
  elseif old_digest and (label == "" or label == old_label) then
    return "duplicate"
  elseif was_posted and not overrules then -- A retry must not undo a later correction.
    return "outdated"
  end
  local outcome, allowed = weigh(id, label, task ~= "" and task or old_task)
  if not allowed then
    return outcome
  end

  if old_digest then
    set(id, "late", 1)
  else
    local arrival = redis.call("HINCRBY", meta, "arrival", 1)
    set(id, "digest", digest, "image", image, "stored_at", now)
    count_digest(id, 1)
    redis.call("ZADD", all, arrival, id)
    if source ~= "" then
      set(id, "source", source)
    end
    enqueue(id, arrival)
  end
  if task ~= "" then
    set(id, "task", task)
  end
  if label ~= "" then
    give(id, label, now, by)
    announce({ id })
  end
  return outcome
end

local outcomes = {}
for first = 10, #ARGV, 9 do
  local id, outcome = ARGV[first], add(unpack(ARGV, first, first + 6))
  if outcome ~= "conflict" and fields(id, "digest") then
    describe(id, ARGV[first + 7], ARGV[first + 8])
  end
  table.insert(outcomes, outcome)
end
-- Cameras never stop sending. Once they fill half of the room, the one with the most gives way.
local room = tonumber(ARGV[7])
while redis.call("ZCARD", unlabeled) > room do
  local is_crowded = tonumber(redis.call("GET", sourced) or 0) > room / 2
  erase(first_in(is_crowded and sources .. ":" .. redis.call("ZRANGE", sources, -1, -1)[1] or unlabeled))
end
return finish(outcomes)
