-- Deletes the cameras' frames that were stored before a time, and returns how many.
-- Arguments: that time.
local count = 0
for _, source in ipairs(redis.call("ZRANGE", sources, 0, -1)) do
  local id = source ~= NO_CAMERA and first_in(sources .. ":" .. source)
  while id and tonumber(fields(id, "stored_at")) < tonumber(ARGV[7]) do
    erase(id)
    id, count = first_in(sources .. ":" .. source), count + 1
  end
end
return finish(count)
