-- Gives a stored sample a label, whichever it had before. Arguments: the id and the label.
local id, label = ARGV[7], ARGV[8]
local digest, old_label, task = fields(id, "digest", "label", "task")
if not digest then
  return finish("absent")
elseif label == (old_label or "") then
  set(id, "confirmed", 1)
  return finish("duplicate")
end
local outcome, allowed = "accepted", true
if label ~= "" then
  outcome, allowed = weigh(id, label, task)
end
if allowed then
  set(id, "late", 1)
  give(id, label, now)
  announce({ id })
end
return finish(outcome)
