-- Empties the test set, and returns the size that it had.
local found = redis.call("HVALS", test_files)
for _, file in ipairs(found) do
  count_file(file, nil, -1)
end
redis.call("UNLINK", tests, test_files)
redis.call("HINCRBY", meta, "test edition", 1)
return finish(#found)
