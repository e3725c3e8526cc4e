-- Leases a batch from the lane that has waited longest, and sends that lane to the back.
-- Returns the lane, the attempt that this is, and the items; or nothing.
local lanes, token, seconds, batch_sizes = ARGV[1], ARGV[2], ARGV[3], cjson.decode(ARGV[4])
local clock = redis.call("TIME")
local now = clock[1] + clock[2] / 1e6

while true do
  local lane = redis.call("ZRANGE", lanes, "-inf", now, "BYSCORE", "LIMIT", 0, 1)[1]
  if not lane then return false end
  local work = "work:" .. lane
  local size = batch_sizes[string.match(lane, "^[^:]+")]
  local items, attempt = {}, 1
  for _, item in ipairs(redis.call("ZRANGE", work .. ":due", "-inf", now, "BYSCORE", "LIMIT", 0, size)) do
    -- What was in a batch that crashed runs alone, so that only the culprit fails. So does a
    -- long file, which is given a count of 0 for this.
    local suspect = redis.call("HEXISTS", work .. ":attempts", item) == 1
    if suspect and #items > 0 then break end
    table.insert(items, item)
    attempt = redis.call("HINCRBY", work .. ":attempts", item, 1)
    redis.call("HSET", work .. ":leases", item, token)
    redis.call("SREM", work .. ":again", item)
    redis.call("ZADD", work .. ":due", now + seconds, item)
    if suspect then break end
  end
  local next_due = redis.call("ZRANGE", work .. ":due", 0, 0, "WITHSCORES")[2]
  if next_due then
    redis.call("ZADD", lanes, math.max(now, tonumber(next_due)), lane)
  else
    redis.call("ZREM", lanes, lane)
  end
  if #items > 0 then return {lane, attempt, items} end
end
