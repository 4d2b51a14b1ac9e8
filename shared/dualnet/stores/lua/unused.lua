-- Returns those of the files that no sample and no test image has.
-- Arguments: the files.
local unused = {}
for at = 7, #ARGV do
  if not is_used(ARGV[at]) then
    table.insert(unused, ARGV[at])
  end
end
return { 0, unused }
