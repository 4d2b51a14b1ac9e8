-- Adds images to the test set, unless they are stored to be trained on.
-- Arguments: the bound on the set, then each image's id, digest, file and the JSON about it.
local function add(id, digest, file, test)
  local old = redis.call("HGET", tests, digest)
  if old and cjson.decode(old)[1] == cjson.decode(test)[1] then
    return "duplicate"
  elseif fields(digest, "digest") or redis.call("HEXISTS", digests, digest) == 1 then
    return "trained"
  elseif file_of(id) == digest then -- An export holds a small copy under its original's id.
    return "trained"
  elseif fields(id, "box") then
    return "trained"
  elseif not old and redis.call("HLEN", tests) >= tonumber(ARGV[7]) then
    return "tests full"
  end
  redis.call("HSET", tests, digest, test)
  if redis.call("HSETNX", test_files, digest, file) == 1 then
    count_file(file, nil, 1)
  end
  redis.call("HINCRBY", meta, "test edition", 1)
  return "accepted"
end

local outcomes = {}
for first = 8, #ARGV, 4 do
  table.insert(outcomes, add(unpack(ARGV, first, first + 3)))
  if not is_used(ARGV[first + 2]) then
    redis.call("SADD", garbage, ARGV[first + 2])
  end
end
return finish(outcomes)
