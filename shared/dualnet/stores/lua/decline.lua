-- Notes whether a person has turned down the confident predictions for some samples.
-- Arguments: 1 if so, and the ids.
for at = 8, #ARGV do
  if ARGV[7] == "0" then
    unset(ARGV[at], "declined")
  elseif fields(ARGV[at], "digest") then
    set(ARGV[at], "declined", 1)
  end
end
return finish({})
