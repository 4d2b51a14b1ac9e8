-- Notes an answer in its sample's own record, where it lasts as long as the sample does.
-- Arguments: the id, the answer's JSON, and 1 if an answer under the same revision is a repeat.
-- Returns the JSON of the answer that stands.
local id, record = ARGV[7], ARGV[8]
if not fields(id, "digest") then
  return finish(record)
end
local new, answers = cjson.decode(record), cjson.decode(fields(id, "answers") or "[]")
for _, text in ipairs(answers) do
  local old = cjson.decode(text)
  if old.source == new.source and (old.time == new.time or ARGV[9] == "1" and old.revision == new.revision) then
    return finish(text)
  end
end
set(id, "answers", with_latest(answers, record, HISTORY))
return finish(record)
