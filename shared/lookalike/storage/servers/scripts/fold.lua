-- Replaces some of a block's columns and drops the notes that went into them, all at once.
-- Columns are binary, which a transaction cannot carry. Returns 0 if another fold came first.
local state, blocks, columns, notes, epoch, block, before, after = unpack(ARGV, 1, 8)
local uid, current = unpack(redis.call("HMGET", state, "uid", "epoch"))
if not uid or current ~= epoch then return 0 end
if (redis.call("HGET", blocks, block) or "") ~= before then return 0 end

redis.call("HSET", blocks, block, after)
redis.call("HINCRBY", state, "folds", 1)
-- A note that has been rewritten since it was read stays, and still overrules the columns.
for place, note in pairs(cjson.decode(ARGV[9])) do
  if redis.call("HGET", notes, place) == note then redis.call("HDEL", notes, place) end
end
for i = 10, #ARGV, 2 do
  if ARGV[i + 1] == "" then
    redis.call("HDEL", columns, ARGV[i])
  else
    redis.call("HSET", columns, ARGV[i], ARGV[i + 1])
  end
end
return 1
