-- The steps of the Redis store. ARGV[1] names the step.
--
-- When memory is full Redis refuses only a script's first write, and it never rolls back. So each
-- step reads and checks everything first, and a step that needs memory does not start by deleting.

local FORMAT = '1'
local GROUPS = 8
local MOST_AMOUNTS = 32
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

local function digits(number)
  return string.format('%.0f', number)
end

-- Rates and budgets: the algorithms of `Window` and `SpendingLog`. A value is the format, then
-- "expiry:count" groups in order of expiry, where a budget's count is an amount.

local function read_window(key, limit, period, amount)
  local window = { key = key, limit = limit, amount = amount, period = period, groups = {} }
  local text = redis.call('GET', key)
  if not text then return window end
  local format, groups = text:match('^(%S*)(.*)$')
  check_format(format)
  if groups:gsub(' %d+:%d+', '') ~= '' then damaged('a rate or budget is unreadable') end
  for expiry, count in groups:gmatch(' (%d+):(%d+)') do
    expiry = tonumber(expiry)
    window.stepped_back = window.stepped_back or expiry > now + period
    if expiry > now then
      table.insert(window.groups, { expiry = math.min(expiry, now + period), count = tonumber(count) })
    end
  end
  table.sort(window.groups, function(a, b) return a.expiry < b.expiry end)
  return window
end

-- The wait until the amount fits, and what is left.
local function wait_for(window)
  local counted, wait = 0, nil
  for index = #window.groups, 1, -1 do
    counted = counted + window.groups[index].count
    if counted > window.limit - window.amount then wait = wait or window.groups[index].expiry - now end
  end
  return wait or window.limit == 0 and window.period or 0, math.max(window.limit - counted, 0)
end

local function add_call(window)
  local size, open = math.ceil(window.limit / GROUPS), nil
  for _, group in ipairs(window.groups) do
    if group.count < size then open = group end
  end
  if not open then
    open = { count = 0 }
    table.insert(window.groups, open)
  end
  open.expiry, open.count = now + window.period, open.count + 1
end

local function add_amount(window)
  local groups, expiry = window.groups, now + window.period
  if #groups == 0 or groups[#groups].expiry < expiry then table.insert(groups, { expiry = expiry, count = 0 }) end
  groups[#groups].count = groups[#groups].count + window.amount
  if #groups <= MOST_AMOUNTS then return end
  local cheapest, least = 1, math.huge
  for index = 1, #groups - 1 do
    local cost = groups[index].count * (groups[index + 1].expiry - groups[index].expiry)
    if cost < least then cheapest, least = index, cost end
  end
  local moved = table.remove(groups, cheapest)
  groups[cheapest].count = groups[cheapest].count + moved.count
end

local function write_window(window)
  local text, last = FORMAT, now + 1
  for _, group in ipairs(window.groups) do
    text = text .. string.format(' %.0f:%.0f', group.expiry, group.count)
    last = math.max(last, group.expiry)
  end
  redis.call('SET', window.key, text, 'PX', digits(last - now))
end

-- From KEYS[key] on lie rates, budgets and marks. From ARGV[at] on: how many rates and budgets,
-- each rate's limit and period, each budget's limit, period and amount, and each mark's lifetime.
-- A refusal gives each rate's wait, then each budget's wait and what it has left.
local function charge(key, at, is_continued)
  local function number()
    at = at + 1
    return tonumber(ARGV[at - 1])
  end
  local rates = number()
  local counted = rates + number()
  local windows, refusal, refused = {}, { 'limited' }, false
  for index = 1, counted do
    local limit = number()
    local period = number()
    local amount = index > rates and number() or 1
    if not is_continued then
      windows[index] = read_window(KEYS[key + index - 1], limit, period, amount)
      local wait, left = wait_for(windows[index])
      refused = refused or wait > 0
      table.insert(refusal, digits(wait))
      if index > rates then table.insert(refusal, digits(left)) end
    end
  end
  for index, window in ipairs(windows) do
    if not refused then (index > rates and add_amount or add_call)(window) end
    if not refused or window.stepped_back then write_window(window) end
  end
  if refused then return refusal end
  for index = key + counted, #KEYS do
    redis.call('SET', KEYS[index], FORMAT, 'PX', digits(math.max(number(), redis.call('PTTL', KEYS[index]))))
  end
  return is_continued and { 'done' } or { 'done', digits(now) }
end

-- Records. The index scores each of an owner's records by its expiry, as "id:bytes of result".

local record_key, index_key, bytes_key = KEYS[1], KEYS[2], KEYS[3]

local function read_record()
  local fields = redis.call('HMGET', record_key, 'format', 'state', 'fingerprint', 'token', 'lease')
  if not fields[1] and redis.call('EXISTS', record_key) == 0 then return nil end
  check_format(fields[1])
  return { state = fields[2], fingerprint = fields[3], token = fields[4], lease = tonumber(fields[5]) }
end

local function state_of(record)
  return record.state == 'running' and (record.lease or 0) <= now and 'unknown' or record.state
end

local function describe(record, fingerprint)
  if record.fingerprint ~= fingerprint then return { 'mismatch', record.fingerprint } end
  if record.state == 'finished' then return { 'finished', redis.call('HGET', record_key, 'result') } end
  return { state_of(record) }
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

local function give_back(size)
  if size > 0 and redis.call('DECRBY', bytes_key, size) <= 0 then redis.call('DEL', bytes_key) end
end

local function prune()
  for _, expired in ipairs(redis.call('ZRANGEBYSCORE', index_key, '-inf', now, 'LIMIT', 0, PRUNE_BATCH)) do
    redis.call('ZREM', index_key, expired)
    give_back(tonumber(expired:match(':(%d+)$')) or 0)
  end
end

local steps = {}

function steps.charge()
  return charge(1, 2)
end

function steps.refund()
  local expiry, amount = tonumber(ARGV[2]), tonumber(ARGV[3])
  local window = read_window(KEYS[1], 0, math.huge)
  for _, group in ipairs(window.groups) do
    if expiry > now and group.expiry >= expiry then
      group.count = math.max(group.count - amount, 0)
      write_window(window)
      break
    end
  end
  return { 'done' }
end

function steps.marks()
  local reply = { 'marks' }
  for _, key in ipairs(KEYS) do table.insert(reply, digits(redis.call('EXISTS', key))) end
  return reply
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
  local charged = charge(4, 8, record and continuation)
  if charged[1] ~= 'done' then return charged end
  redis.call('HSET', record_key, 'format', FORMAT, 'state', 'running', 'fingerprint', fingerprint,
    'token', token, 'lease', now + lease)
  keep_for(lease + ttl, 0)
  prune()
  return charged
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

function steps.summary()
  local record = read_record()
  if not record then return { 'none' } end
  local lifetime, size = redis.call('PTTL', record_key), redis.call('HSTRLEN', record_key, 'result')
  return { state_of(record), digits(math.max(lifetime, 0)), digits(size) }
end

function steps.release()
  local record = read_record()
  if not record or state_of(record) == 'running' then return { 'kept' } end
  local size = redis.call('HSTRLEN', record_key, 'result')
  redis.call('DEL', record_key)
  if redis.call('ZREM', index_key, member(size)) == 1 then give_back(size) end
  return { 'done' }
end

-- Caught here, as servers before Redis 7 cannot report an error that is a table.
local succeeded, reply = pcall(steps[ARGV[1]])
if succeeded or type(reply) == 'table' then return reply end
return redis.error_reply(reply)
