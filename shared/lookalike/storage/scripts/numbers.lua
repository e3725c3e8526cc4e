-- Takes the next numbers of a collection, unless it is gone: a counter that began again from
-- zero would name objects that already exist.
if redis.call("HEXISTS", ARGV[1], "uid") == 0 then return false end
return redis.call("HINCRBY", ARGV[1], "numbers", ARGV[2])
