-- Takes the next numbers of a collection, unless it is gone or a rebuild has yet to find its
-- counter: one that began again from zero would name objects that already exist.
local state, count, unsettled = ARGV[1], ARGV[2], ARGV[3]
local uid, counter = unpack(redis.call("HMGET", state, "uid", "numbers"))
if not (uid and counter) then return false end
local last = redis.call("HINCRBY", state, "numbers", count)
-- The images whose records are about to be written under them. The commit takes the marks off.
for i = 4, #ARGV do redis.call("HSET", unsettled, ARGV[i], last - #ARGV + i) end
return last
