-- Deletes a sample, and returns the outcome.
-- Arguments: its id, and 1 if it must have the label that follows.
local id = ARGV[7]
local digest, label = fields(id, "digest", "label")
if not digest then
  return finish("absent")
elseif ARGV[8] == "1" and ARGV[9] ~= (label or "") then
  return finish("stale")
end
erase(id)
if label then
  announce({ id })
end
return finish("accepted")
