#!lua flags=allow-oom
-- Checks the epoch, adds changes, and reports what the caller has not seen.
-- It runs on a full server too, since invalidations must go through and both keys are bounded.
-- The stored names, such as 'marks' for the tombstones, are part of the format.
local meta, tombstones, log, corrections = unpack(KEYS)
local spare_epoch, spare_salt, retired, known_epoch, known_number = unpack(ARGV, 1, 5)
local read_after, page, tombstones_kept, changes_kept = unpack(ARGV, 6, 9)

local history = string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)')
local epoch, salt, number, floor, tombstone_count, last_history, correction_count = unpack(
  redis.call('HMGET', meta, 'epoch', 'salt', 'number', 'floor', 'marks', 'history', 'corrections'))
number, floor, correction_count = tonumber(number), tonumber(floor), tonumber(correction_count) or 0
-- Reading the corrections also keeps them from being the least recently used key.
local corrections_held = redis.call('XLEN', corrections)

local function save()
  redis.call('HSET', meta, 'epoch', epoch, 'salt', salt, 'number', number, 'floor', floor,
    'marks', redis.call('ZCARD', tombstones), 'history', history, 'corrections', corrections_held)
end

if last_history ~= history or epoch == retired or corrections_held < correction_count
    or tonumber(tombstone_count) ~= redis.call('ZCARD', tombstones) then
  redis.call('UNLINK', tombstones, log)
  epoch, salt, number, floor = spare_epoch, salt or spare_salt, 0, 0
  save()
end

-- The remaining arguments are pairs: a change, and its tombstone if it has one.
for i = 10, #ARGV, 2 do
  local tombstone = ARGV[i + 1]
  number = number + 1
  redis.call('XADD', log, 'MAXLEN', '~', changes_kept, string.format('%d-0', number), '', ARGV[i])
  if tombstone == '*' then
    floor = number
    redis.call('UNLINK', tombstones)
  elseif tombstone ~= '' and redis.call('ZADD', tombstones, number, tombstone) == 1
      and redis.call('ZCARD', tombstones) > tonumber(tombstones_kept) then
    floor = tonumber(redis.call('ZPOPMIN', tombstones)[2])
  end
end
if #ARGV >= 10 or corrections_held > correction_count then save() end

local since = epoch == known_epoch and known_number or 0
local unseen = redis.call('ZRANGE', tombstones, '(' .. since, '+inf', 'BYSCORE', 'LIMIT', 0, page,
  'WITHSCORES')
local changes = {}
if read_after ~= '' and tonumber(read_after) < number then
  changes = redis.call('XRANGE', log, '(' .. read_after .. '-0', '+', 'COUNT', page)
end
return {epoch, salt, number, floor, unseen, changes}
