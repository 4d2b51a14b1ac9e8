-- Takes some samples out of a class, and returns how many.
-- Arguments: the most to take, its name, and 1 to keep the images.
local ids = redis.call("ZRANGE", class_prefix .. ARGV[8], 0, ARGV[7] - 1)
for _, id in ipairs(ids) do
  if ARGV[9] == "1" then
    give(id, "", now)
  else
    erase(id)
  end
end
if #ids > 0 then
  note_rename((ARGV[8]:gsub(MARK, "")), "")
end
announce(ids)
return finish(#ids)
