-- Appends an event for each of the samples that has a label.
-- Arguments: the ids.
for at = 7, #ARGV do
  if fields(ARGV[at], "label") then
    announce({ ARGV[at] })
  end
end
return finish(0)
