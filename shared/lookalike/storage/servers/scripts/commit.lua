-- Applies a transaction's commands if everything that it read still holds.
-- Lua does not roll back, so every guard is checked before the first write.

for _, guard in ipairs(cjson.decode(ARGV[1])) do
  local reply = redis.call(unpack(guard, 2))
  if (reply and "=" .. reply or "") ~= guard[1] then return 0 end
end

local clock = redis.call("TIME")
local now = clock[1] + clock[2] / 1e6

local function schedule(lanes, lane, item, delay)
  redis.call("ZADD", "work:" .. lane .. ":due", "LT", now + delay, item)
  redis.call("ZADD", lanes, "LT", now + delay, lane)
end

-- Commands of our own, beside those of Redis.
local own = {}

-- Work that is asked for while it runs is run once more afterwards.
function own.ENQUEUE(lanes, lane, item, delay)
  if redis.call("HEXISTS", "work:" .. lane .. ":leases", item) == 1 then
    redis.call("SADD", "work:" .. lane .. ":again", item)
  else
    schedule(lanes, lane, item, delay)
  end
end

-- Ends a lease. With no delay the work is done; with one it is due again after that long.
function own.RELEASE(lanes, lane, item, attempts, delay)
  local work = "work:" .. lane
  redis.call("HDEL", work .. ":leases", item)
  redis.call("ZREM", work .. ":due", item)
  if attempts == "0" then
    redis.call("HDEL", work .. ":attempts", item)
  else
    redis.call("HSET", work .. ":attempts", item, attempts == "alone" and 0 or attempts)
  end
  if redis.call("SREM", work .. ":again", item) == 1 and attempts == "0" then
    delay = math.min(delay or 0, 0)
  end
  if delay then
    schedule(lanes, lane, item, delay)
  elseif redis.call("EXISTS", work .. ":due") == 0 then
    redis.call("ZREM", lanes, lane)
  end
end

function own.RENEW(lane, item, seconds)
  redis.call("ZADD", "work:" .. lane .. ":due", "XX", now + seconds, item)
end

-- HINCRBY that forgets a field when it reaches zero.
function own.TALLY(key, field, step)
  if redis.call("HINCRBY", key, field, step) == 0 then redis.call("HDEL", key, field) end
end

-- HSET, unless the field holds a higher number.
function own.RAISE(key, field, value)
  if tonumber(redis.call("HGET", key, field) or 0) < tonumber(value) then redis.call("HSET", key, field, value) end
end

-- HDEL, unless a later writer has set the field since.
function own.UNMARK(key, field, value)
  if redis.call("HGET", key, field) == value then redis.call("HDEL", key, field) end
end

for _, command in ipairs(cjson.decode(ARGV[2])) do
  if own[command[1]] then own[command[1]](unpack(command, 2)) else redis.call(unpack(command)) end
end
return 1
