-- Stores samples, each with the event that announces its label. Their files are on disk already.
-- Arguments: the bounds on all samples, on those that never had a label and on frames, the labels'
-- giver, 1 to overrule later corrections, 1 if their classes must exist, then nine values a sample.
-- Returns how many samples were dropped for the second bound, and an outcome for each sample.
local max_samples, max_unlabeled, max_frames = tonumber(ARGV[7]), tonumber(ARGV[8]), tonumber(ARGV[9])
local by, overrules, needs_class = ARGV[10], ARGV[11] == "1", ARGV[12] == "1"

-- Two files may hold one image. It keeps the first one's name, and only that one's metadata.
local function describe(id, name, metadata)
  if name ~= "" then
    redis.call("HSETNX", writable(id), "name", name)
  end
  if metadata ~= "" and (name == "" or name == fields(id, "name") or not fields(id, "metadata")) then
    set(id, "metadata", metadata)
  end
end

local function meet_again(id, digest, file, source)
  local old_digest, copy, old_source = fields(id, "digest", "file", "source")
  if copy and file == digest and digest == old_digest then -- Its original has come.
    count_image(id, -1)
    set(id, "former_file", copy)
    unset(id, "file")
    count_image(id, 1)
  end
  if old_source and source == "" then -- Somebody has sent a frame on purpose, so it is kept.
    leave_source(id)
    unset(id, "source")
  end
end

local function add(id, box, digest, file, label, task, source)
  local old_digest, old_label, old_task, was_posted =
    fields(id, "digest", "label", "task", "posted:" .. label)
  -- An export holds a small copy under the id of an original that was not kept. Either may come first.
  local is_copy = digest == file_of(id) or digest == fields(id, "former_file")
  if old_digest and digest ~= old_digest and digest ~= id and not is_copy then
    return "conflict"
  elseif old_digest and box ~= (fields(id, "box") or "") then
    return "conflict"
  elseif needs_class and label ~= "" and redis.call("EXISTS", class_prefix .. label) == 0 then
    return "class gone"
  elseif old_digest then
    meet_again(id, digest, file, source)
  elseif redis.call("HEXISTS", tests, digest) == 1 then
    return "tested"
  elseif redis.call("ZCARD", all) >= max_samples then
    return "too many samples"
  end
  if old_digest and (label == "" or label == old_label) then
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
    redis.call("ZADD", all, arrival, id)
    set(id, "digest", digest, "stored_at", now)
    if file ~= digest then
      set(id, "file", file)
    end
    if box ~= "" then
      set(id, "box", box)
    end
    count_image(id, 1)
    if source ~= "" then
      set(id, "source", source)
    end
    if label == "" then
      enqueue(id, arrival)
    end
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
for first = 13, #ARGV, 9 do
  local id, file = ARGV[first], ARGV[first + 2]
  local outcome = add(id, ARGV[first + 8], unpack(ARGV, first + 1, first + 5))
  if outcome ~= "conflict" and fields(id, "digest") then
    describe(id, ARGV[first + 6], ARGV[first + 7])
  end
  if not is_used(file) then
    redis.call("SADD", garbage, file)
  end
  table.insert(outcomes, outcome)
end

local function frames()
  return tonumber(redis.call("GET", sourced) or 0)
end

local function oldest_of_the_busiest_source()
  return first_in(sources .. ":" .. redis.call("ZRANGE", sources, -1, -1)[1])
end

-- A cleared sample stays so, and is therefore passed only once.
local function oldest_never_labeled()
  while true do
    local passed = "(" .. (redis.call("HGET", meta, "passed") or 0)
    local id, place = unpack(redis.call("ZRANGEBYSCORE", unlabeled, passed, "+inf", "WITHSCORES", "LIMIT", 0, 1))
    if redis.call("SISMEMBER", cleared, id) == 0 then
      return id
    end
    redis.call("HSET", meta, "passed", place)
  end
end

-- After a bound is lowered, the excess goes a little at a time, as Redis serves nobody meanwhile.
local dropped, rolled, most = 0, 0, #outcomes + 1000
while rolled < most and frames() > max_frames do
  erase(oldest_of_the_busiest_source())
  rolled = rolled + 1
end
while dropped < most and redis.call("ZCARD", unlabeled) - redis.call("SCARD", cleared) > max_unlabeled do
  -- Cameras never stop sending. Once they fill half of the room, the one with the most gives way.
  erase(frames() > max_unlabeled / 2 and oldest_of_the_busiest_source() or oldest_never_labeled())
  dropped = dropped + 1
end
return finish({ dropped, outcomes })
