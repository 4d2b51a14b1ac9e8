-- Adds images to the test set, unless they are stored to be trained on.
-- Arguments: the bound on the set, then each image's id, digests, bytes and the JSON about it.
local function add(id, digest, sha1, image, test)
  local stored = fields(id, "image") -- An export holds this, under the original's id.
  local old = redis.call("HGET", tests, digest)
  if old and cjson.decode(old)[1] == cjson.decode(test)[1] then
    return "duplicate"
  elseif fields(digest, "digest") or redis.call("HEXISTS", digests, digest) == 1 then
    return "trained"
  elseif stored and redis.sha1hex(stored) == sha1 then
    return "trained"
  elseif not old and redis.call("HLEN", tests) >= tonumber(ARGV[7]) then
    return "tests full"
  end
  redis.call("HSET", tests, digest, test)
  redis.call("HSET", test_images, digest, image)
  redis.call("HINCRBY", meta, "test edition", 1)
  return "accepted"
end

local outcomes = {}
for first = 8, #ARGV, 5 do
  table.insert(outcomes, add(unpack(ARGV, first, first + 4)))
end
return finish(outcomes)
