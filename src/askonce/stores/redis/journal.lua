#!lua flags=allow-oom
-- Changes one topic of the journal. It runs on a full server too: corrections must go through.
local stream, head = KEYS[1], KEYS[2]
local action, topic, kept = unpack(ARGV, 1, 3)

-- The head counts the corrections. Without its `history`, log.lua starts a new epoch.
local counted = topic == 'corrections'
if counted and redis.call('XLEN', stream) < tonumber(redis.call('HGET', head, topic) or 0) then
  redis.call('HDEL', head, 'history')
end

if action == 'append' then
  for i = 4, #ARGV do redis.call('XADD', stream, 'MAXLEN', '~', kept, '*', '', ARGV[i]) end
elseif action == 'erase' then
  redis.call('XTRIM', stream, 'MAXLEN', 0)
else
  -- XDEL would only flag a record, and leave its text in Redis's memory and dumps.
  local records, deleted = redis.call('XRANGE', stream, '-', '+'), {}
  for i = 4, #ARGV do deleted[ARGV[i]] = true end
  redis.call('UNLINK', stream)
  for _, record in ipairs(records) do
    if not deleted[record[1]] then redis.call('XADD', stream, record[1], unpack(record[2])) end
  end
end

if counted then redis.call('HSET', head, topic, redis.call('XLEN', stream)) end
