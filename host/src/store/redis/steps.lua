-- The steps of the Redis store. ARGV[1] names the step; all keys share one hash tag.
--
-- When memory is full Redis refuses only a script's first write, and it never rolls back. So each
-- step reads and checks everything first, and a step that needs memory does not start by deleting.

local FORMAT = '1'
local GROUPS = 8
local PRUNE_BATCH = 64

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function damaged(cause)
  error({ err = 'DAMAGED ' .. cause })
end

local function check_format(format)
  if format ~= FORMAT then
    damaged('a key has another format than this argwall reads, which is ' .. FORMAT)
  end
end

-- Rates: the algorithm of `Window` in the core. A value is the format, then "expiry:calls" groups.

local function read_window(key, calls, period)
  local window = { key = key, calls = calls, period = period, groups = {} }
  local text = redis.call('GET', key)
  if not text then return window end
  local format, groups = text:match('^(%S*)(.*)$')
  check_format(format)
  if groups:gsub(' %d+:%d+', '') ~= '' then damaged('a rate window is unreadable') end
  for expiry, count in groups:gmatch(' (%d+):(%d+)') do
    expiry = tonumber(expiry)
    window.stepped_back = window.stepped_back or expiry > now + period
    if expiry > now then
      table.insert(window.groups, { expiry = math.min(expiry, now + period), calls = tonumber(count) })
    end
  end
  table.sort(window.groups, function(a, b) return a.expiry < b.expiry end)
  return window
end

local function wait_for(window)
  local counted = 0
  for index = #window.groups, 1, -1 do
    counted = counted + window.groups[index].calls
    if counted >= window.calls then return window.groups[index].expiry - now end
  end
  return window.calls == 0 and window.period or 0
end

local function add_call(window)
  local size, open = math.ceil(window.calls / GROUPS), nil
  for _, group in ipairs(window.groups) do
    if group.calls < size then open = group end
  end
  if not open then
    open = { calls = 0 }
    table.insert(window.groups, open)
  end
  open.expiry, open.calls = now + window.period, open.calls + 1
end

local function write_window(window)
  local text = FORMAT
  for _, group in ipairs(window.groups) do
    text = text .. string.format(' %.0f:%.0f', group.expiry, group.calls)
  end
  redis.call('SET', window.key, text, 'PX', window.period)
end

-- Charges the windows from KEYS[first_key] on, or returns a refusal with the wait for each.
local function charge(first_key, first_argument)
  local windows, refusal, refused = {}, { 'limited' }, false
  for index = 0, #KEYS - first_key do
    local at = first_argument + 2 * index
    local window = read_window(KEYS[first_key + index], tonumber(ARGV[at]), tonumber(ARGV[at + 1]))
    local wait = wait_for(window)
    refused = refused or wait > 0
    table.insert(windows, window)
    table.insert(refusal, string.format('%.0f', wait))
  end
  for _, window in ipairs(windows) do
    if not refused then add_call(window) end
    if not refused or window.stepped_back then write_window(window) end
  end
  return refused and refusal or nil
end

-- Records. The index scores each of an owner's records by its expiry, as "id:bytes of result".

local record_key, index_key, bytes_key = KEYS[1], KEYS[2], KEYS[3]

local function read_record()
  local fields = redis.call('HMGET', record_key, 'format', 'state', 'fingerprint', 'token', 'lease')
  if not fields[1] and redis.call('EXISTS', record_key) == 0 then return nil end
  check_format(fields[1])
  return { state = fields[2], fingerprint = fields[3], token = fields[4], lease = tonumber(fields[5]) }
end

local function describe(record, fingerprint)
  if record.fingerprint ~= fingerprint then return { 'mismatch' } end
  if record.state == 'running' and (record.lease or 0) <= now then return { 'unknown' } end
  if record.state == 'finished' then return { 'finished', redis.call('HGET', record_key, 'result') } end
  return { record.state }
end

local function is_held(record, token)
  return record and record.state == 'running' and record.token == token
end

local function member(size)
  return record_key:sub(-64) .. ':' .. size
end

local function keep_for(lifetime, size)
  if redis.call('ZADD', index_key, now + lifetime, member(size)) == 1 and size > 0 then
    redis.call('INCRBY', bytes_key, size)
  end
  local longest = math.max(lifetime, redis.call('PTTL', index_key))
  redis.call('PEXPIRE', index_key, longest)
  redis.call('PEXPIRE', bytes_key, longest)
  redis.call('PEXPIRE', record_key, lifetime)
end

local function prune()
  for _, expired in ipairs(redis.call('ZRANGEBYSCORE', index_key, '-inf', now, 'LIMIT', 0, PRUNE_BATCH)) do
    redis.call('ZREM', index_key, expired)
    local size = tonumber(expired:match(':(%d+)$')) or 0
    if size > 0 and redis.call('DECRBY', bytes_key, size) <= 0 then redis.call('DEL', bytes_key) end
  end
end

local steps = {}

function steps.charge()
  return charge(1, 2) or { 'done' }
end

function steps.peek()
  local record = read_record()
  return record and describe(record, ARGV[2]) or { 'none' }
end

function steps.claim()
  local token, ttl, lease = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
  local fingerprint, continuation, quota = ARGV[5], ARGV[6] == '1', tonumber(ARGV[7])
  local record = read_record()
  -- The same claim again: its first reply was lost.
  if is_held(record, token) then return { 'done' } end
  if record then
    local answer = describe(record, fingerprint)
    if answer[1] ~= 'awaiting' then return answer end
  elseif redis.call('ZCOUNT', index_key, now + 1, '+inf') >= quota then
    return { 'quota' }
  end
  local refusal = not (record and continuation) and charge(4, 8)
  if refusal then return refusal end
  redis.call('HSET', record_key, 'format', FORMAT, 'state', 'running', 'fingerprint', fingerprint,
    'token', token, 'lease', now + lease)
  keep_for(lease + ttl, 0)
  prune()
  return { 'done' }
end

function steps.renew()
  local token, ttl, lease = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
  if not is_held(read_record(), token) then return { 'lost' } end
  -- Deleting first lets this through when memory is full.
  redis.call('HDEL', record_key, 'lease')
  redis.call('HSET', record_key, 'lease', now + lease)
  keep_for(lease + ttl, 0)
  return { 'done' }
end

function steps.settle()
  local token, ttl, state, result, quota = ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5], tonumber(ARGV[6])
  local record = read_record()
  if record and record.token == token and record.state == state then return { 'done' } end
  if not is_held(record, token) then return { 'lost' } end
  if state == 'finished' then
    local fits = (tonumber(redis.call('GET', bytes_key)) or 0) + #result <= quota
    if not fits or type(redis.pcall('HSET', record_key, 'result', result)) ~= 'number' then
      state, result = 'too-large', ''
    end
  end
  redis.call('ZREM', index_key, member(0))
  if state == 'released' then
    redis.call('DEL', record_key)
  else
    redis.call('HSET', record_key, 'state', state)
    keep_for(ttl, #result)
  end
  return { 'done' }
end

-- Caught here, as servers before Redis 7 cannot report an error that is a table.
local succeeded, reply = pcall(steps[ARGV[1]])
if succeeded or type(reply) == 'table' then return reply end
return redis.error_reply(reply)
