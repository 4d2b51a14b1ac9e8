-- Stands before each of the other scripts, which find their own arguments from ARGV[7] on.
local meta, all, unlabeled, events, classes, labeled, digests, tests, test_images, sources = unpack(KEYS)
local sourced = sources .. "-total"
local sample_prefix, class_prefix, now = ARGV[1], ARGV[2], ARGV[3]
local max_labeled, max_classes, task_aware = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6] == "1"
local HISTORY, RENAMES, UNDO_SECONDS = 20, 1000, 24 * 3600

local function fields(id, ...)
  return unpack(redis.call("HMGET", sample_prefix .. id, ...))
end

local function set(id, ...)
  redis.call("HSET", sample_prefix .. id, ...)
end

-- Each has a label, its time and perhaps who gave it, the current one last. An empty label is none.
local function history_of(id)
  return cjson.decode(fields(id, "history") or "[]")
end

-- Each has the old name, the new one and its time, in order. A deleted class's new name is empty.
local function renames()
  return cjson.decode(redis.call("HGET", meta, "renames") or "[]")
end

-- The name that a class of that time has now, which is empty if the class was deleted.
local function name_now(label, time, all_renames)
  for _, rename in ipairs(all_renames) do
    if rename[1] == label and tonumber(rename[3]) > tonumber(time) then
      label = rename[2]
    end
  end
  return label
end

local function with_latest(list, item, most)
  table.insert(list, item)
  return cjson.encode({ unpack(list, math.max(1, #list - most + 1)) })
end

local function note_rename(old, new)
  redis.call("HSET", meta, "renames", with_latest(renames(), { old, new, now }, RENAMES))
end

-- No name holds a line break.
local function class_of(label, task)
  return task_aware and label .. "\n" .. (task or "") or label
end

local function finish(result)
  return { redis.call("HINCRBY", meta, "event", 0), result }
end

-- One event tells of all the samples that a change has touched.
local function announce(ids, ...)
  if #ids > 0 then
    local event = redis.call("HINCRBY", meta, "event", 1)
    redis.call("XADD", events, event, "ids", cjson.encode(ids), ...)
    for _, id in ipairs(ids) do
      if redis.call("EXISTS", sample_prefix .. id) == 1 then
        set(id, "event", event)
      end
    end
  end
end

local function count_from(source, change)
  redis.call("INCRBY", sourced, change)
  if tonumber(redis.call("ZINCRBY", sources, change, source)) <= 0 then
    redis.call("ZREM", sources, source)
  end
end

-- Unlabelled samples queue to be dropped. Those with a source also stand in that source's queue.
local function enqueue(id, place)
  redis.call("ZADD", unlabeled, place, id)
  local source = fields(id, "source")
  if source and redis.call("ZADD", sources .. ":" .. source, place, id) == 1 then
    count_from(source, 1)
  end
end

local function dequeue(id)
  redis.call("ZREM", unlabeled, id)
  local source = fields(id, "source")
  if source and redis.call("ZREM", sources .. ":" .. source, id) == 1 then
    count_from(source, -1)
  end
end

local function first_in(queue)
  return redis.call("ZRANGE", queue, 0, 0)[1]
end

local function leave_class(id)
  local label, class = fields(id, "label", "class")
  if label then
    redis.call("ZREM", class_prefix .. label, id)
    redis.call("ZREM", labeled, id)
    redis.call("HDEL", sample_prefix .. id, "label", "class")
    if redis.call("HINCRBY", classes, class, -1) == 0 then
      redis.call("HDEL", classes, class)
    end
  end
  dequeue(id)
end

local function join_class(id, label, time)
  local class = class_of(label, fields(id, "task"))
  set(id, "label", label, "class", class)
  redis.call("ZADD", class_prefix .. label, redis.call("ZSCORE", all, id), id)
  redis.call("ZADD", labeled, time, id)
  redis.call("HINCRBY", classes, class, 1)
end

local function give(id, label, time, by)
  leave_class(id)
  if label == "" then
    -- It goes to the back of the queue, or it would be the first image to be dropped.
    local place = redis.call("HINCRBY", meta, "arrival", 1)
    set(id, "place", place)
    enqueue(id, place)
  else
    join_class(id, label, time)
    set(id, "posted:" .. label, time)
    redis.call("HINCRBY", sample_prefix .. id, "labels", 1)
  end
  local given = { label, time, by ~= "" and by or nil }
  set(id, "history", with_latest(history_of(id), given, HISTORY))
  redis.call("HDEL", sample_prefix .. id, "confirmed", "change")
end

-- Calls `write`. A change with a name first notes in its journal how the sample was.
local function undoably(id, journal, change, wanted, write)
  if change == "" then
    return write()
  end
  local label, history, confirmed, earlier = fields(id, "label", "history", "confirmed", "change")
  local was = { history = history, confirmed = confirmed, change = earlier }
  local entry = { label = label or "", was = was, wanted = wanted, time = now }
  redis.call("HSET", journal, id, cjson.encode(entry))
  redis.call("EXPIRE", journal, UNDO_SECONDS)
  write()
  set(id, "change", change)
end

local function journal_entry(id, journal)
  local entry = redis.call("HGET", journal, id)
  return entry and cjson.decode(entry)
end

-- What would come of giving a sample this label, and whether the bounds allow it.
local function weigh(id, label, task)
  if label == "" then
    return "accepted", true
  elseif not fields(id, "label") and redis.call("ZCARD", labeled) >= max_labeled then
    return "full", false
  elseif redis.call("HEXISTS", classes, class_of(label, task)) == 1 then
    return "accepted", true
  elseif redis.call("HLEN", classes) >= max_classes then
    return "too many classes", false
  end
  return "founded", true
end

local function count_digest(id, change)
  local digest = fields(id, "digest")
  if digest and digest ~= id and redis.call("HINCRBY", digests, digest, change) <= 0 then
    redis.call("HDEL", digests, digest)
  end
end

local function erase(id)
  count_digest(id, -1)
  leave_class(id)
  redis.call("ZREM", all, id)
  redis.call("DEL", sample_prefix .. id)
end
