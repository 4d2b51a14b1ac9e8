-- Stands before each of the other scripts, which find their own arguments from ARGV[7] on.
local meta, all, unlabeled, events, classes, labeled, digests, tests, test_files, sources, cleared,
  files, garbage, moment, preserved, journals = unpack(KEYS)
local sourced, journal_sizes = sources .. "-total", journals .. "-sizes"
local confirmations = labeled .. "-confirmed"
local sample_prefix, class_prefix, now = ARGV[1], ARGV[2], ARGV[3]
local max_labeled, max_classes, task_aware = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6] == "1"
local HISTORY, RENAMES, UNDO_SECONDS = 20, 1000, 24 * 3600
local MOST_JOURNALS, MOST_JOURNAL_ENTRIES = 10000, 1000000
local NO_CAMERA = "\n" -- The source of a stored prediction that names none.
local TEST = "\n" -- In a journal, this stands before the digest of a test image.
local MARK = "\31" -- In a label, this stands before each tag.
local last_in_backup = tonumber(redis.call("GET", moment))

local function fields(id, ...)
  return unpack(redis.call("HMGET", sample_prefix .. id, ...))
end

-- The key of a sample that is about to change. A backup that is being read gets it as it was.
local function writable(id)
  local key = sample_prefix .. id
  local arrival = last_in_backup and tonumber(redis.call("ZSCORE", all, id))
  if arrival and arrival <= last_in_backup and redis.call("ZCOUNT", preserved, arrival, arrival) == 0 then
    redis.call("ZADD", preserved, arrival, cjson.encode({ id, redis.call("HGETALL", key) }))
    redis.call("EXPIRE", preserved, UNDO_SECONDS)
  end
  return key
end

local function set(id, ...)
  redis.call("HSET", writable(id), ...)
end

local function unset(id, ...)
  redis.call("HDEL", writable(id), ...)
end

-- Each has a label, its time and perhaps who gave it, the current one last. An empty label is none.
-- One that a take-back has restored has the time of that as a fourth part.
local function history_of(id)
  return cjson.decode(fields(id, "history") or "[]")
end

-- Each has the old name, the new one, its time and perhaps its change's name, in order.
-- A deleted class's new name is empty.
local function renames()
  return cjson.decode(redis.call("HGET", meta, "renames") or "[]")
end

-- In the order of their bytes, as Python sorts. Lua's own order depends on the locale.
local function comes_first(one, other)
  for at = 1, math.min(#one, #other) do
    if one:byte(at) ~= other:byte(at) then
      return one:byte(at) < other:byte(at)
    end
  end
  return #one < #other
end

-- A label, or a set of tags, with one class under a new name. It is empty if no class is left.
local function with_name(label, old, new)
  if label:sub(1, 1) ~= MARK then
    return label == old and new or label
  elseif not (label .. MARK):find(MARK .. old .. MARK, 1, true) then
    return label
  end
  local tags = { new ~= "" and new or nil }
  for tag in label:gmatch("[^" .. MARK .. "]+") do
    if tag ~= old and tag ~= new then
      table.insert(tags, tag)
    end
  end
  table.sort(tags, comes_first)
  return #tags > 0 and MARK .. table.concat(tags, MARK) or ""
end

-- The name that a label of that time has now, which is empty if its class was deleted.
local function name_now(label, time, all_renames)
  for _, rename in ipairs(all_renames) do
    if tonumber(rename[3]) > tonumber(time) then
      label = with_name(label, rename[1], rename[2])
    end
  end
  return label
end

local function with_latest(list, item, most)
  table.insert(list, item)
  return cjson.encode({ unpack(list, math.max(1, #list - most + 1)) })
end

-- A rename in many parts is noted once.
local function note_rename(old, new, change)
  local known = renames()
  local last = known[#known]
  if last and last[1] == old and last[2] == new and last[4] == change then
    table.remove(known)
  end
  redis.call("HSET", meta, "renames", with_latest(known, { old, new, now, change }, RENAMES))
end

-- No name holds a line break.
local function class_of(label, task)
  return task_aware and label .. "\n" .. (task or "") or label
end

local function finish(result)
  return { redis.call("HINCRBY", meta, "event", 0), result }
end

-- One event tells of all the samples that a change has touched.
-- Its time tells it from another that gets its number after Redis has lost writes.
local function announce(ids, ...)
  if #ids > 0 then
    local event = redis.call("HINCRBY", meta, "event", 1)
    redis.call("XADD", events, event, "ids", cjson.encode(ids), "at", now, ...)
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

-- A frame is a watcher's image or a stored prediction's. It queues in its source, to be dropped.
-- A cleared sample has had a label, and is never dropped.
local function enqueue(id, place)
  redis.call("ZADD", unlabeled, place, id)
  local source, had_label = fields(id, "source", "labels")
  if had_label then
    redis.call("SADD", cleared, id)
  elseif source and redis.call("ZADD", sources .. ":" .. source, place, id) == 1 then
    count_from(source, 1)
  end
end

local function leave_source(id)
  local source = fields(id, "source")
  if source and redis.call("ZREM", sources .. ":" .. source, id) == 1 then
    count_from(source, -1)
  end
end

local function dequeue(id)
  redis.call("ZREM", unlabeled, id)
  redis.call("SREM", cleared, id)
  leave_source(id)
end

local function first_in(queue)
  return redis.call("ZRANGE", queue, 0, 0)[1]
end

local function leave_class(id)
  local label, class = fields(id, "label", "class")
  if label then
    redis.call("ZREM", class_prefix .. label, id)
    redis.call("ZREM", labeled, id)
    unset(id, "label", "class")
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

-- Notes when a person kept the sample's label, and who did. With no time, that is forgotten.
local function confirm(id, time, by)
  if time then
    set(id, "confirmed", time, "confirmer", by or "")
    redis.call("ZADD", confirmations, time, id)
  else
    unset(id, "confirmed", "confirmer")
    redis.call("ZREM", confirmations, id)
  end
end

local function give(id, label, time, by, restored_at)
  leave_class(id)
  if label == "" then
    -- It gets a new place, so that it is reviewed among the newest.
    local place = redis.call("HINCRBY", meta, "arrival", 1)
    set(id, "place", place)
    enqueue(id, place)
  else
    join_class(id, label, time)
    set(id, "posted:" .. label, time)
    redis.call("HINCRBY", writable(id), "labels", 1)
  end
  local given = restored_at and { label, time, by or "", restored_at } or { label, time, by ~= "" and by or nil }
  set(id, "history", with_latest(history_of(id), given, HISTORY))
  confirm(id, nil)
  unset(id, "change")
end

-- Its label gets another name, and keeps its time and its giver.
local function move(id, label)
  local history = history_of(id)
  local current = history[#history]
  current[1] = label
  leave_class(id)
  join_class(id, label, current[2])
  set(id, "history", cjson.encode(history), "posted:" .. label, now)
end

local function relabel_test(digest, label)
  local test = cjson.decode(redis.call("HGET", tests, digest))
  test[1] = label
  redis.call("HSET", tests, digest, cjson.encode(test))
  redis.call("HINCRBY", meta, "test edition", 1)
end

-- Journals end after a day, and the oldest end sooner if there are too many. The newest stays.
local function note_in_journal(journal, id, entry)
  redis.call("HSET", journal, id, cjson.encode(entry))
  redis.call("EXPIRE", journal, UNDO_SECONDS)
  redis.call("ZADD", journals, now, journal)
  redis.call("HINCRBY", journal_sizes, journal, 1)
  local entries = redis.call("HINCRBY", journal_sizes, "", 1)
  while true do
    local oldest, time = unpack(redis.call("ZRANGE", journals, 0, 0, "WITHSCORES"))
    local is_crowded = entries > MOST_JOURNAL_ENTRIES or redis.call("ZCARD", journals) > MOST_JOURNALS
    if oldest == journal or not (is_crowded or now - time > UNDO_SECONDS) then
      return
    end
    entries = redis.call("HINCRBY", journal_sizes, "", -redis.call("HGET", journal_sizes, oldest))
    redis.call("HDEL", journal_sizes, oldest)
    redis.call("ZREM", journals, oldest)
    redis.call("UNLINK", oldest)
  end
end

-- Calls `write`. A change with a name first notes in its journal how the sample was.
local function undoably(id, journal, change, wanted, write)
  if change == "" then
    return write()
  end
  local label, history, confirmed, confirmer, earlier = fields(id, "label", "history", "confirmed", "confirmer", "change")
  local was = { history = history, confirmed = confirmed, confirmer = confirmer, change = earlier }
  note_in_journal(journal, id, { label = label or "", was = was, wanted = wanted, time = now })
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

-- A sample's file has the digest of what was posted, unless only a small copy of that was kept.
local function file_of(id)
  local file, digest = fields(id, "file", "digest")
  return file or digest
end

-- Most samples have their digest as their id and as their file, and so need not be counted.
local function count_in(counts, name, id, change)
  if name ~= id and redis.call("HINCRBY", counts, name, change) <= 0 then
    redis.call("HDEL", counts, name)
  end
end

local function count_file(file, id, change)
  count_in(files, file, id, change)
  if change < 0 then
    redis.call("SADD", garbage, file)
  end
end

local function count_image(id, change)
  count_in(digests, fields(id, "digest"), id, change)
  count_file(file_of(id), id, change)
end

local function is_used(file)
  return file_of(file) == file or redis.call("HEXISTS", files, file) == 1
end

local function erase(id)
  local key = writable(id)
  count_image(id, -1)
  leave_class(id)
  redis.call("ZREM", all, id)
  redis.call("ZREM", confirmations, id)
  redis.call("DEL", key)
end
