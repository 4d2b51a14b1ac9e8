-- Deletes a sample, and returns how many there were. Argument: its id.
local id = ARGV[7]
local digest, label = fields(id, "digest", "label")
erase(id)
if label then
  announce({ id })
end
return finish(digest and 1 or 0)
