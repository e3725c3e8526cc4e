-- A page of a sorted set's members as lines of one string, which is far quicker to read than a list.

return table.concat(redis.call("ZRANGE", ARGV[1], ARGV[2], ARGV[3], "BYLEX", "LIMIT", 0, ARGV[4]), "\n")
