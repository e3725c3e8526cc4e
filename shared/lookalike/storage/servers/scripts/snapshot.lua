-- Runs a list of reads with nothing in between.
local replies = {}
for i, command in ipairs(cjson.decode(ARGV[1])) do
  replies[i] = redis.call(unpack(command))
end
return replies
