-- Empties a class, and returns its size. Arguments: its name, and 1 to keep the images.
local ids = redis.call("ZRANGE", class_prefix .. ARGV[7], 0, -1)
for _, id in ipairs(ids) do
  if ARGV[8] == "1" then
    give(id, "", now)
  else
    erase(id)
  end
end
announce(ids)
return finish(#ids)
