-- Decides a batch of jobs: reads the clock once, reads every key at once, runs the jobs in
-- order, and writes each changed counter once. Times are whole Unix milliseconds.
--
-- Try it. This charges the key "alice" twice under a limit of 1 a minute:
--
--   redis-cli --eval lua/limit.lua alice , now '[1,1, 1,1]' \
--     '{"op":"take","charges":[{"cost":1,"limits":[{"algorithm":"sliding","n":1,"window":60000}]}]}'
--
-- CALLING CONVENTION
--
--   KEYS      every key of the batch, each once
--   ARGV[1]   "now" for Redis's clock, or a time
--   ARGV[2]   the jobs, as one JSON array of numbers. A job is the number of its plan (1 is
--             ARGV[3]), then that plan's operands. A key is given by its place in KEYS.
--   ARGV[3..] the plans, as JSON objects. Jobs that differ only in their keys share one.
--
-- The reply is one array of integers, job after job. "The operations", below, gives each
-- plan's fields, operands and reply. In a plan, a limit is
--
--   {"algorithm": NAME, "n": COUNT, "window": MS}
--
-- plus "burst" for token_bucket, "max_delay" for leaky_bucket, and for calendar "bounds":
-- three successive starts of its period, near the present.
--
-- STORED FORMAT 1
--
-- Every value is a string with a TTL. Packed numbers are unsigned and big-endian; their widths
-- in bytes are in brackets. A value that fits no line here, or is empty, counts as absent.
--
--   sliding, one hit   its time, in decimal
--   sliding            layout[1] base[6] total[6] newest time[6] newest count[6], then up to 128
--                      older entries, oldest first: time - base, count. Layouts 1 to 4 give those
--                      two the widths [3][2], [5][2], [3][6] and [5][6].
--   fixed, calendar    "F" end of the window[6] used[6]
--   both buckets       "B" time[6] used[6] part[5] since[6] given[6]
--   a ban              its end, in decimal
--   a settled ticket   "1"

local floor, min, max = math.floor, math.min, math.max
local byte, sub = string.byte, string.sub
local encode, decode = struct.pack, struct.unpack

local NEVER = 1e15        -- the wait where waiting cannot help
local LONGEST = 3e12      -- the cap on any other wait, and on a TTL: 95 years
local MOST = 2 ^ 47       -- the cap on a counter's debt, so that it fits six bytes
local HORIZON = 7e10      -- a stored time over two years ahead is damage
local TICKET_TTL = 60000  -- how long a repeated report is recognised

local now

-- decimal spells a whole number exactly, which Lua's own conversion does not. Its memo has
-- negative keys, since the in-process Lua would grow an array to reach a positive one.
local decimals
local function decimal(n)
  local text = decimals[-n]
  if not text then
    text = string.format('%.0f', n)
    decimals[-n] = text
  end
  return text
end

-- stored_time reads a time in decimal, and gives 0 for anything else.
local function stored_time(value)
  local time = value and #value < 16 and tonumber(value)
  if time and time > 0 and time < now + HORIZON then return floor(time) end
  return 0
end

-- The algorithms ---------------------------------------------------------------------------------
--
-- Each entry of `define` builds one algorithm, when a batch first needs it:
--
--   load(value, limit)            the counter as of now
--   wait(counter, limit, cost)    0 if cost fits, else how long until it does. A negative wait
--                                 admits the request after holding it that long.
--   add(counter, limit, cost)     charges, even past the limit, and returns a receipt: at, mark
--   amend(counter, limit, change, at, mark, cost)
--                                 changes the count as of that receipt, unless its time is over
--   report(counter, limit)        what remains, and how long until more does
--   save(counter, limit)          the value and its TTL, or nothing if the counter is empty

local define = {}

-- A sliding window is a log of (time, count) entries. Up to a limit of 128 each millisecond has
-- its own. Above that, hits in the same 1/128 of the window share an entry that carries the latest
-- hit's time, so quota returns a little late and never early. The newest entry is kept apart from
-- the packed older ones, so that most hits unpack nothing.
function define.sliding()
  local SLICES, HEAD, HEAD_SIZE = 128, '>BI6I6I6I6', 25
  local formats, sizes = { '>I3I2', '>I5I2', '>I3I6', '>I5I6' }, { 5, 7, 9, 11 }
  local SHORT, SMALL = 2 ^ 24, 2 ^ 16

  local function same_slice(earlier, later, window)
    return earlier * SLICES >= floor(later * SLICES / window) * window
  end

  local function length(log) return #log.older / sizes[log.layout] end

  local function entry(log, i)
    local offset, count = decode(formats[log.layout], log.older, (i - 1) * sizes[log.layout] + 1)
    return log.base + offset, count
  end

  -- fit repacks the older entries, if need be, so that one of this time and count can join them.
  local function fit(log, window, time, count)
    local layout = (window * 2 > SHORT and 2 or 1) + ((count >= SMALL or log.layout > 2) and 2 or 0)
    if not log.oldest then
      log.layout, log.base = layout, time
    elseif layout ~= log.layout or time < log.base or time - log.base >= SHORT and window * 2 <= SHORT then
      local base, parts = min(time, log.oldest), {}
      for i = 1, length(log) do
        local t, c = entry(log, i)
        parts[i] = encode(formats[layout], t - base, c)
      end
      log.layout, log.base, log.older = layout, base, table.concat(parts)
    end
  end

  -- splice replaces `removed` older entries, from the i-th, with one entry, or none if count is 0.
  local function splice(log, window, i, removed, time, count)
    fit(log, window, time, count)
    local size = sizes[log.layout]
    local new = count > 0 and encode(formats[log.layout], time - log.base, count) or ''
    log.older = sub(log.older, 1, (i - 1) * size) .. new .. sub(log.older, (i - 1 + removed) * size + 1)
    log.oldest = log.older ~= '' and entry(log, 1)
  end

  -- shorten merges the newest two entries that share a slice. A window touches 129 slices at
  -- most, so a log of 130 entries has two.
  local function shorten(log, window)
    local later, held = log.time, log.count
    for i = SLICES + 1, 1, -1 do
      local time, count = entry(log, i)
      if same_slice(time, later, window) then
        if i > SLICES then
          log.count = held + count
          return splice(log, window, i, 1, time, 0)
        end
        return splice(log, window, i, 2, later, held + count)
      end
      later, held = time, count
    end
  end

  local function load(value, limit)
    local layout = value and byte(value)
    local size = layout and sizes[layout]
    local base, total, time, count, older, oldest = 0, 0, 0, 0, '', false
    if not size then
      layout, time, count = 1, stored_time(value), 1
    elseif #value >= HEAD_SIZE and #value <= HEAD_SIZE + SLICES * size and (#value - HEAD_SIZE) % size == 0 then
      layout, base, total, time, count = decode(HEAD, value)
      local format, expired = formats[layout], (time > now and time or now) - limit.window
      for at = HEAD_SIZE + 1, #value, size do
        local offset, spent = decode(format, value, at)
        if base + offset > expired then
          older, oldest = sub(value, at), base + offset
          break
        end
        total = total - spent
      end
    end
    if time + limit.window <= now or time > now + HORIZON then
      time, count, older, oldest = 0, 0, '', false
    end
    if not oldest or total < count then total = count end
    return { layout = layout, base = base, total = total, time = time, count = count, older = older, oldest = oldest }
  end

  local function wait(log, limit, cost)
    local over = log.total + cost - limit.n
    if over <= 0 then return 0 end
    for i = 1, length(log) do
      local time, count = entry(log, i)
      over = over - count
      if over <= 0 then return time + limit.window - now end
    end
    return log.time + limit.window - now
  end

  local function add(log, limit, cost, at)
    local window, time, count = limit.window, log.time, log.count
    at = at or now
    if at < time then at = time end
    if log.total + cost > MOST then cost = max(MOST - log.total, 0) end
    log.total, log.time = log.total + cost, at
    if count == 0 or at == time or limit.n > SLICES and same_slice(time, at, window) then
      log.count = count + cost
    else
      fit(log, window, time, count)
      local older = log.older .. encode(formats[log.layout], time - log.base, count)
      log.older, log.oldest, log.count = older, log.oldest or time, cost
      if #older > SLICES * sizes[log.layout] then shorten(log, window) end
    end
    return at, 0
  end

  -- Merging only ever moves a hit later within its slice, so the hit at `at` is in the first entry
  -- from then on. No time moves here: a race can deny wrongly, but never admit wrongly.
  local function amend(log, limit, change, at)
    local window, newest = limit.window, length(log) + 1
    if at + window <= max(now, log.time) then return end
    if at > log.time then return change > 0 and add(log, limit, change, at) end
    local i, time, count = newest, log.time, log.count
    while i > 1 do
      local t, c = entry(log, i - 1)
      if t < at then break end
      i, time, count = i - 1, t, c
    end
    if time == at or (change < 0 or limit.n > SLICES) and same_slice(at, time, window) then
      change = max(change, -count)
      if i == newest then log.count = count + change else splice(log, window, i, 1, time, count + change) end
    elseif change > 0 then
      splice(log, window, i, 0, at, change)
      if newest > SLICES then shorten(log, window) end
    else
      return
    end
    log.total = log.total + change
  end

  local function report(log, limit)
    if log.total == 0 then return limit.n, 0 end
    return limit.n - log.total, (log.oldest or log.time) + limit.window - now
  end

  local function save(log, limit)
    if log.total <= 0 then return end
    local ttl = log.time + limit.window - now
    -- Redis keeps a decimal integer in no extra memory, and most callers come once.
    if log.total == 1 and log.count == 1 then return decimal(log.time), ttl end
    return encode(HEAD, log.layout, log.base, log.total, log.time, log.count) .. log.older, ttl
  end

  return { load = load, wait = wait, add = add, amend = amend, report = report, save = save }
end

-- A fixed window starts at its first hit, and a calendar window at one of the limit's bounds.
function define.fixed()
  local TAG, FORMAT, SIZE = 70, '>BI6I6', 13

  local function window_end(limit)
    local bounds, window = limit.bounds, limit.window
    if not bounds then return now + window end
    -- Only a caller whose clock is a whole period from ours sends bounds that miss the present.
    if now < bounds[1] then return bounds[1] - floor((bounds[1] - now - 1) / window) * window end
    if now < bounds[2] then return bounds[2] end
    return bounds[3] + max(floor((now - bounds[3]) / window) + 1, 0) * window
  end

  local function load(value)
    if value and #value == SIZE then
      local tag, ends, used = decode(FORMAT, value)
      if tag == TAG and ends > now and ends < now + HORIZON then return { ends = ends, used = used } end
    end
    return { ends = 0, used = 0 }
  end

  local function wait(counter, limit, cost)
    return counter.used + cost > limit.n and counter.ends - now or 0
  end

  local function add(counter, limit, cost)
    if counter.used == 0 then counter.ends = window_end(limit) end
    counter.used = min(counter.used + cost, MOST)
    return counter.ends, 0
  end

  local function amend(counter, _, change, ends)
    if change > 0 and ends > max(counter.ends, now) then counter.ends, counter.used = ends, 0 end
    if ends == counter.ends then counter.used = max(min(counter.used + change, MOST), 0) end
  end

  local function report(counter, limit)
    return limit.n - counter.used, counter.used > 0 and counter.ends - now or 0
  end

  local function save(counter)
    if counter.used > 0 then return encode(FORMAT, TAG, counter.ends, counter.used), counter.ends - now end
  end

  return { load = load, wait = wait, add = add, amend = amend, report = report, save = save }
end
define.calendar = define.fixed

-- A bucket owes used - part/window tokens as of `time`, and repays n every window. Whole numbers
-- keep that exact at any rate. It was last full at `since`, and has had `given` handed back since.
function define.token_bucket()
  local TAG, FORMAT, SIZE = 66, '>BI6I6I5I6I6', 30

  -- divide gives the quotient and remainder of (a*b + plus) / c, for a and c below 2^41.
  -- A product too large for a double is taken ten bits at a time.
  local function divide(a, b, plus, c)
    local quotient, rest = 0, a * b
    if rest >= 2 ^ 51 then
      local high = floor(b / 1024)
      quotient, rest = divide(a, high, 0, c)
      quotient, rest = quotient * 1024, rest * 1024 + a * (b - high * 1024)
    end
    local more = floor((rest + plus) / c)
    return quotient + more, rest + plus - more * c
  end

  -- repaid gives how long until this many of the used tokens are back.
  local function repaid(bucket, limit, tokens)
    local wait = divide(limit.window, tokens, limit.n - 1 - bucket.part, limit.n) + bucket.time - now
    return wait < LONGEST and wait or LONGEST
  end

  local function load(value, limit)
    if value and #value == SIZE then
      local tag, time, used, part, since, given = decode(FORMAT, value)
      if tag == TAG and time < now + HORIZON and part < limit.window then
        if time < now then
          local refill
          refill, part = divide(limit.n, now - time, part, limit.window)
          time, used = now, used - refill
        end
        if used > 0 then return { time = time, used = used, part = part, since = since, given = given } end
      end
    end
    return { time = now, used = 0, part = 0, since = now, given = 0 }
  end

  local function wait(bucket, limit, cost)
    local over = bucket.used + cost - (limit.burst or limit.n)
    return over > 0 and repaid(bucket, limit, over) or 0
  end

  local function add(bucket, _, cost)
    local used = bucket.used + cost
    bucket.used = used < MOST and used or MOST
    return bucket.time, bucket.used - (bucket.part > 0 and 1 or 0) + bucket.given
  end

  -- A charge can be handed back only as far as the debt has stayed high ever since. The debt began
  -- at its cost or more, and at `mark` less whatever has been handed back; refills count against both.
  local function amend(bucket, limit, change, at, mark, cost)
    local refill, part = divide(limit.n, max(bucket.time - at, 0), 0, limit.window)
    if change > 0 then return change > refill and add(bucket, limit, change - refill) end
    local owed = max(cost, mark - bucket.given) - refill
    if bucket.since > at or owed <= 0 then return end
    local back = min(-change, owed)
    bucket.used, bucket.given = bucket.used - back, bucket.given + back
    if back == owed then bucket.part = bucket.part - part end
    if bucket.part < 0 then bucket.used, bucket.part = bucket.used + 1, bucket.part + limit.window end
    if bucket.used <= 0 then bucket.used, bucket.part = 0, 0 end
    if bucket.given > MOST then bucket.since, bucket.given = bucket.time, 0 end
  end

  local function report(bucket, limit)
    local remaining = (limit.burst or limit.n) - bucket.used
    return remaining, bucket.used > 0 and repaid(bucket, limit, remaining < 0 and 1 - remaining or 1) or 0
  end

  local function save(bucket, limit)
    if bucket.used == 0 then return end
    return encode(FORMAT, TAG, bucket.time, bucket.used, bucket.part, bucket.since, bucket.given),
        repaid(bucket, limit, bucket.used)
  end

  return { load = load, wait = wait, add = add, amend = amend, report = report, save = save, divide = divide }
end

-- A leaky bucket is a token bucket in which a request's turn comes once all before it are repaid.
function define.leaky_bucket()
  local leaky = define.token_bucket()
  local divide, report = leaky.divide, leaky.report

  function leaky.wait(bucket, limit)
    if bucket.used == 0 then return 0 end
    local turn = min(divide(limit.window, bucket.used, -bucket.part, limit.n) + bucket.time - now, LONGEST)
    return turn > limit.max_delay and turn - limit.max_delay or -turn
  end

  function leaky.report(bucket, limit)
    local _, reset = report(bucket, limit)
    local queue = divide(limit.n, limit.max_delay + 1, bucket.part - 1, limit.window)
    return max(min(queue + 1 - bucket.used, limit.n), 0), reset
  end

  return leaky
end

local algorithms = {}

local function algorithm_of(limit)
  local algorithm = define[limit.algorithm]()
  algorithms[limit.algorithm] = algorithm
  return algorithm
end

-- The batch --------------------------------------------------------------------------------------

local keys, grace   -- KEYS, and how much longer than needed they live
local values        -- for each key, its value or false
local counters      -- for each key, its loaded counter
local changed       -- for each key, the limit under which its counter changed
local jobs, reply, replied

local function open(k, limit)
  local algorithm = algorithms[limit.algorithm] or algorithm_of(limit)
  local counter = counters[k]
  if not counter then
    counter = algorithm.load(values[k], limit)
    counters[k] = counter
  end
  return algorithm, counter
end

-- Every write sets a TTL in the same command. An emptied key is overwritten, not deleted: Redis
-- checks its memory limit only at a script's first write, and a delete would always pass.
local function write(k, value, ttl)
  redis.call('PSETEX', keys[k], value and decimal(ttl + grace) or '1', value or '')
end

local function replace(k, value, ttl)
  values[k], counters[k], changed[k] = value or false, false, false
  write(k, value, ttl)
end

-- The operations ---------------------------------------------------------------------------------
--
-- Each takes its plan and the place of its first operand in `jobs`, and returns the next job's place.

local operations = {}

-- take charges a request to every limit, or to none.
--
--   denied     something else has denied the request: only report, and start bans
--   charges    each has
--     cost, limits
--     ban      how long to ban a caller that goes over; 0 only honours a ban that exists
--     confirm  only confirmed outcomes, which have counters of their own, start a ban
--     shadow   a number shared by one rule's charges, which deny nothing but each other
--     receipt  reply with receipts
--
-- Operands, for each charge: for each limit its key, and if `confirm` its confirmed key;
--                            then, if it has `ban`, the ban's key.
-- Reply, for each charge:    for each limit wait, remaining, reset, and if `receipt` at, mark
--                            (0, 0 if not taken); then, if it has `ban`, the ban's time left.
function operations.take(plan, first)
  local charges, denied, vetoed = plan.charges, plan.denied, nil
  local jobs, reply, j, r = jobs, reply, first, replied
  for c = 1, #charges do
    local charge = charges[c]
    local cost, limits, confirm, ban = charge.cost, charge.limits, charge.confirm, charge.ban
    local longest, earned = 0, not confirm
    for l = 1, #limits do
      local limit, wait = limits[l], NEVER
      if limit.n > 0 and cost <= (limit.burst or limit.n) then
        local algorithm, counter = open(jobs[j], limit)
        wait = algorithm.wait(counter, limit, cost)
        if wait > 0 and not earned then
          algorithm, counter = open(jobs[j + 1], limit)
          earned = algorithm.wait(counter, limit, cost) > 0
        end
      end
      if wait > longest then longest = wait end
      reply[r + 1], reply[r + 2], reply[r + 3] = wait, 0, 0
      j, r = j + (confirm and 2 or 1), r + 3
      if charge.receipt then reply[r + 1], reply[r + 2], r = 0, 0, r + 2 end
    end
    if ban then
      local k = jobs[j]
      local left = values[k] and max(stored_time(values[k]) - now, 0) or 0
      if longest > 0 and longest < NEVER and left == 0 and ban > 0 and earned then
        left = max(ban, longest)
        replace(k, decimal(now + left), left)
      end
      if left > longest then longest = left end
      reply[r + 1] = left
      j, r = j + 1, r + 1
    end
    if longest > 0 then
      if charge.shadow then
        vetoed = vetoed or {}
        vetoed[charge.shadow] = true
      else
        denied = true
      end
    end
  end

  j, r = first, replied
  for c = 1, #charges do
    local charge = charges[c]
    local cost, limits = charge.cost, charge.limits
    local taken = not denied and not (vetoed and charge.shadow and vetoed[charge.shadow])
    for l = 1, #limits do
      local limit, k = limits[l], jobs[j]
      if limit.n > 0 then
        local algorithm, counter = algorithms[limit.algorithm], counters[k]
        if not counter then algorithm, counter = open(k, limit) end
        if taken and cost > 0 then
          local at, mark = algorithm.add(counter, limit, cost)
          changed[k] = limit
          if charge.receipt then reply[r + 4], reply[r + 5] = at, mark end
        end
        reply[r + 2], reply[r + 3] = algorithm.report(counter, limit)
      end
      j, r = j + (charge.confirm and 2 or 1), r + (charge.receipt and 5 or 3)
    end
    if charge.ban then j, r = j + 1, r + 1 end
  end
  replied = r
  return j
end

-- settle corrects a charge that was taken.
--
--   limits, confirm   as they were for take
--   cost, final       what was taken, and what it should have been
--   once              ignore the job if its ticket was settled before
--
-- Operands: if `once`, the ticket's key; for each limit its key, and if `confirm` its confirmed
-- key; then for each limit its receipt: at, mark. No reply.
function operations.settle(plan, j)
  local limits, cost, final, step = plan.limits, plan.cost, plan.final, plan.confirm and 2 or 1
  local first = plan.once and j + 1 or j
  local receipts = first + #limits * step
  if plan.once then
    if values[jobs[j]] == '1' then return receipts + #limits * 2 end
    replace(jobs[j], '1', TICKET_TTL)
  end
  for l = 1, #limits do
    local limit, at, mark = limits[l], jobs[receipts + l * 2 - 2], jobs[receipts + l * 2 - 1]
    j = first + (l - 1) * step
    if final ~= cost then
      local algorithm, counter = open(jobs[j], limit)
      if final > cost then
        algorithm.add(counter, limit, final - cost)
      else
        algorithm.amend(counter, limit, final - cost, at, mark, cost)
      end
      changed[jobs[j]] = limit
    end
    if plan.confirm and final > 0 then
      local algorithm, counter = open(jobs[j + 1], limit)
      if cost > 0 then algorithm.amend(counter, limit, min(cost, final), at) end
      if final > cost then algorithm.add(counter, limit, final - cost) end
      changed[jobs[j + 1]] = limit
    end
  end
  return receipts + #limits * 2
end

-- ban bans for `duration` from now. Operand: the ban's key. No reply.
function operations.ban(plan, j)
  replace(jobs[j], decimal(now + plan.duration), plan.duration)
  return j + 1
end

-- clear empties `count` keys of any kind. Operands: the keys. No reply.
function operations.clear(plan, j)
  for i = j, j + plan.count - 1 do replace(jobs[i]) end
  return j + plan.count
end

local function read_all()
  local CHUNK = 2000  -- unpack fails at about 8,000
  local all = redis.call('MGET', unpack(keys, 1, min(#keys, CHUNK)))
  for from = CHUNK + 1, #keys, CHUNK do
    local more = redis.call('MGET', unpack(keys, from, min(#keys, from + CHUNK - 1)))
    for i = 1, #more do all[from + i - 1] = more[i] end
  end
  return all
end

local function main(batch_keys, arguments)
  if arguments[1] == 'now' then
    local time = redis.call('TIME')
    now, grace = time[1] * 1000 + floor(time[2] / 1000), 0
  else
    -- Keys expire by Redis's clock, which may run ahead of the caller's.
    now, grace = tonumber(arguments[1]), 60000
  end
  keys, jobs = batch_keys, cjson.decode(arguments[2])
  values, counters, changed, decimals, reply, replied = read_all(), {}, {}, {}, {}, 0
  for k = 1, #keys do counters[k], changed[k] = false, false end

  local plans = {}
  for p = 3, #arguments do plans[p - 2] = cjson.decode(arguments[p]) end
  local j, last = 1, #jobs
  while j <= last do
    local plan = plans[jobs[j]]
    j = operations[plan.op](plan, j + 1)
  end

  for k = 1, #keys do
    local limit = changed[k]
    if limit then write(k, algorithms[limit.algorithm].save(counters[k], limit)) end
  end
  return reply
end

return main(KEYS, ARGV)
