#!lua flags=allow-oom
-- Changes one topic of the journal. It runs on a full server too: corrections must go through.
local stream, head, copy = unpack(KEYS)
local action, topic, kept = unpack(ARGV, 1, 3)
local STEP = 200

-- The head counts the corrections. Without its `history`, log.lua starts a new epoch.
local counted = topic == 'corrections'
if counted and redis.call('XLEN', stream) < tonumber(redis.call('HGET', head, topic) or 0) then
  redis.call('HDEL', head, 'history')
end

local function has_deleted_records()
  local info = redis.call('EXISTS', stream) == 1 and redis.call('XINFO', 'STREAM', stream) or {}
  for i = 1, #info, 2 do
    if info[i] == 'max-deleted-entry-id' then return info[i + 1] ~= '0-0' end
  end
  return false
end

-- XDEL only flags a record, and leaves its text in Redis's memory and dumps. So the others are
-- copied, a step at a time, and the copy then replaces the stream. Returns 1 if steps remain.
local function compact()
  if not has_deleted_records() then
    redis.call('UNLINK', copy)
    return 0
  end
  local last = redis.call('XREVRANGE', copy, '+', '-', 'COUNT', 1)[1]
  local records = redis.call('XRANGE', stream, last and '(' .. last[1] or '-', '+', 'COUNT', STEP)
  for _, record in ipairs(records) do redis.call('XADD', copy, record[1], unpack(record[2])) end
  if #records == STEP then return 1 end
  local first = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
  if not first then
    redis.call('UNLINK', stream, copy)
    return 0
  end
  redis.call('XTRIM', copy, 'MINID', first[1])
  if redis.call('XLEN', copy) ~= redis.call('XLEN', stream) then  -- it has changed meanwhile
    redis.call('UNLINK', copy)
    return 1
  end
  redis.call('UNLINK', stream)
  redis.call('RENAME', copy, stream)
  return 0
end

if action == 'append' then
  for i = 4, #ARGV do redis.call('XADD', stream, 'MAXLEN', '~', kept, '*', '', ARGV[i]) end
elseif action == 'erase' then
  redis.call('XTRIM', stream, 'MAXLEN', 0)
  redis.call('UNLINK', copy)
elseif action == 'delete' then
  redis.call('XDEL', stream, unpack(ARGV, 4))
  redis.call('UNLINK', copy)
else
  return compact()
end

if counted then redis.call('HSET', head, topic, redis.call('XLEN', stream)) end
