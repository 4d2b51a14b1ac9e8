-- Deletes the unlabelled samples that have a source and were stored before a time.
-- Arguments: that time.
for _, source in ipairs(redis.call("ZRANGE", sources, 0, -1)) do
  local id = first_in(sources .. ":" .. source)
  while id and tonumber(fields(id, "stored_at")) < tonumber(ARGV[7]) do
    erase(id)
    id = first_in(sources .. ":" .. source)
  end
end
return finish(0)
