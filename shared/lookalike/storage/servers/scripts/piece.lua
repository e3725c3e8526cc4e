-- Stores a piece of a segment's postings, also when Redis is full: a full Redis takes no new
-- uploads, but what it has acknowledged must be finished, and a purge needs room to free room.
return redis.call("HSET", KEYS[1], ARGV[1], ARGV[2])
