-- Marks unlabelled samples as drawn for an audit, so that their next label counts as one.
-- Arguments: the ids.
for at = 7, #ARGV do
  if redis.call("ZSCORE", unlabeled, ARGV[at]) then
    set(ARGV[at], "audited", 1)
  end
end
return finish(0)
