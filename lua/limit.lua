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
-- which must also have "burst" for token_bucket, "max_delay" for leaky_bucket, and "bounds" for
-- calendar: three successive starts of its period, near the present.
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
--   a ban              its end, in decimal, after a "+" if it was made by hand
--   a settled ticket   "1"

local floor, min, max = math.floor, math.min, math.max
local sub, format = string.sub, string.format
local encode, decode = struct.pack, struct.unpack

local NEVER = 1e15        -- the wait where waiting cannot help
local LONGEST = 3e12      -- the cap on any other wait, and on a TTL: 95 years
local MOST = 2 ^ 47       -- the cap on a counter's debt, so that it fits six bytes
local HORIZON = 7e10      -- a stored time over two years ahead is damage
local TICKET_TTL = 60000  -- how long a repeated report is recognised

local now

-- decimal spells a whole number exactly, which Lua's own conversion does not.
local last_number, last_text
local function decimal(n)
  if n ~= last_number then last_number, last_text = n, format('%d', n) end
  return last_text
end

-- stored_time reads a time in decimal, and gives 0 for anything else.
local function stored_time(value)
  local time = #value < 16 and tonumber(value)
  return time and time > 0 and time < now + HORIZON and floor(time) or 0
end

-- The algorithms ---------------------------------------------------------------------------------
--
-- Each entry of `define` builds one algorithm, when a batch first needs it. An algorithm is two
-- functions of a stored value, which is false if absent. They change nothing themselves, and they
-- work on locals alone, since a table for each counter would double the cost of a decision.
--
--   charge(value, limit, cost, mode)  -->  wait, remaining, reset [, value, ttl, at, mark]
--
--     mode is false to look, 'try' to charge if the cost fits, or 'force' to charge regardless.
--     wait is how long until the cost fits; if negative, it fits once held that long. reset is how
--     long until more remains. If charged, the new value follows, with a receipt: at, mark.
--
--   amend(value, limit, change, at, mark, cost)  -->  [value, ttl]
--
--     changes the count as of that receipt's charge, unless the charge's time is over.

local define = {}

-- A sliding window is a log of (time, count) entries. Up to a limit of 128 each millisecond has
-- its own. Above that, hits in the same 1/128 of the window share an entry that carries the latest
-- hit's time, so quota returns a little late and never early. The newest entry is in the head, and
-- the older ones are mostly just copied.
function define.sliding()
  local formats, sizes = { '>I3I2', '>I5I2', '>I3I6', '>I5I6' }, { 5, 7, 9, 11 }
  -- A head, the older entries and one more, packed in one step: each step makes a string to collect.
  local appended = { '>BI6I6I6I6c0I3I2', '>BI6I6I6I6c0I5I2', '>BI6I6I6I6c0I3I6', '>BI6I6I6I6c0I5I6' }

  local function same_slice(earlier, later, window)
    return earlier * 128 >= floor(later * 128 / window) * window
  end

  -- open drops what has expired. It gives the total, the newest entry's time and count, the oldest
  -- entry's time, and the older entries with their layout and base.
  local function open(value, window)
    local length = #value
    if length < 25 then
      local time = stored_time(value)
      if time + window > now then return 1, time, 1, time, '' end
    else
      local layout, base, total, time, count = decode('>BI6I6I6I6', value)
      local size = sizes[layout]
      if size and time + window > now and time < now + HORIZON and length <= 25 + 128 * size and (length - 25) % size == 0 then
        local expired = (time > now and time or now) - window - base
        for place = 26, length, size do
          local offset, spent = decode(formats[layout], value, place)
          if offset > expired then
            return total > count and total or count, time, count, base + offset, sub(value, place), layout, base
          end
          total = total - spent
        end
        return count, time, count, time, ''
      end
    end
    return 0, 0, 0, 0, ''
  end

  local function close(total, time, count, older, layout, base)
    -- Redis keeps a decimal integer in no extra memory, and most callers come once.
    if total == 1 and count == 1 then return decimal(time) end
    return encode('>BI6I6I6I6c0', layout or 1, base or 0, total, time, count, older)
  end

  -- Three bytes of time must cover two windows, so that the base moves once a window at most.
  local function layout_for(window, count)
    return (window > 2 ^ 23 and 2 or 1) + (count >= 2 ^ 16 and 2 or 0)
  end

  -- repack is the slow way to any change: it adds a hit as the i-th entry, or to it, and packs anew.
  local function repack(value, window, i, joins, at, cost)
    local total, time, count, _, older, layout, base = open(value, window)
    local times, counts = {}, {}
    for place = 1, #older, sizes[layout or 1] do
      local offset, spent = decode(formats[layout], older, place)
      times[#times + 1], counts[#counts + 1] = base + offset, spent
    end
    times[#times + 1], counts[#counts + 1] = time, count
    if joins then
      counts[i] = counts[i] + cost
    else
      table.insert(times, i, at)
      table.insert(counts, i, cost)
    end
    -- A window touches 129 slices at most, so of 130 entries two share one. The newest such merge.
    for later = #times > 129 and #times or 0, 2, -1 do
      if same_slice(times[later - 1], times[later], window) then
        counts[later] = counts[later] + counts[later - 1]
        table.remove(times, later - 1)
        table.remove(counts, later - 1)
        break
      end
    end
    local last, parts = #times, {}
    layout = layout_for(window, max(unpack(counts)))
    for e = 1, last - 1 do parts[e] = encode(formats[layout], times[e] - times[1], counts[e]) end
    return close(total + cost, times[last], counts[last], table.concat(parts), layout, times[1])
  end

  -- freed gives the time of the entry by whose expiry this much has come back, if it is an older one.
  local function freed(needed, older, layout, base)
    for place = 1, #older, sizes[layout or 1] do
      local offset, spent = decode(formats[layout], older, place)
      needed = needed - spent
      if needed <= 0 then return base + offset end
    end
  end

  local function charge(value, limit, cost, mode, at)
    local n, window = limit.n, limit.window
    local total, time, count, oldest, older, layout, base = 0, 0, 0, 0, '', nil, nil
    if value then total, time, count, oldest, older, layout, base = open(value, window) end
    if total + cost > n and mode ~= 'force' then
      local last = freed(total + cost - n, older, layout, base) or time
      return last + window - now, n - total, oldest + window - now
    elseif not mode or total + cost > MOST then
      return 0, n - total, total > 0 and oldest + window - now or 0
    end

    at = at or now
    if at < time then at = time end
    if count == 0 or at == time or n > 128 and same_slice(time, at, window) then
      value = close(total + cost, at, count + cost, older, layout, base)
      if older == '' then oldest = at end
    else
      if older == '' then layout, base = layout_for(window, count), time end
      local size = sizes[layout]
      if #older == 128 * size or count >= 2 ^ 16 and layout < 3 or time - base >= 2 ^ 24 and window <= 2 ^ 23 then
        value = repack(value, window, #older / size + 2, false, at, cost)
      else
        value = encode(appended[layout], layout, base, total + cost, at, cost, older, time - base, count)
      end
    end
    return 0, n - total - cost, oldest + window - now, value, at + window - now, at, 0
  end

  -- Merging only ever moves a hit later within its slice, so the hit at `at` is in the first entry
  -- from then on. No time moves here: a race can deny wrongly, but never admit wrongly.
  local function amend(value, limit, change, at)
    local window = limit.window
    local total, time, count, _, older, layout, base = open(value or '', window)
    if at + window <= max(now, time) or at > time and change < 0 then return end
    if at > time then return select(4, charge(value, limit, change, 'force', at)) end
    local size, place, found, held = sizes[layout or 1], #older + 1, time, count
    while place > 1 do
      local offset, spent = decode(formats[layout], older, place - size)
      if base + offset < at then break end
      place, found, held = place - size, base + offset, spent
    end
    local joins = found == at or (change < 0 or limit.n > 128) and same_slice(at, found, window)
    local ttl = time + window - now
    change = max(change, -held)
    if not joins and change <= 0 then
      return
    elseif joins and place > #older then
      count = count + change
    elseif joins and (held + change < 2 ^ 16 or layout > 2) then
      local entry = held + change > 0 and encode(formats[layout], found - base, held + change) or ''
      older = sub(older, 1, place - 1) .. entry .. sub(older, place + size)
    else
      return repack(value, window, (place - 1) / size + 1, joins, at, change), ttl
    end
    if total + change <= 0 then return '', 1 end
    return close(total + change, time, count, older, layout, base), ttl
  end

  return charge, amend
end

-- A fixed window starts at its first hit, and a calendar window at one of the limit's bounds.
function define.fixed()
  local TAG, FORMAT = 70, '>BI6I6'

  local function window_end(limit)
    local bounds, window = limit.bounds, limit.window
    if not bounds then return now + window end
    -- Only a caller whose clock is a whole period from ours sends bounds that miss the present.
    if now < bounds[1] then return bounds[1] - floor((bounds[1] - now - 1) / window) * window end
    if now < bounds[2] then return bounds[2] end
    return bounds[3] + max(floor((now - bounds[3]) / window) + 1, 0) * window
  end

  local function open(value)
    if value and #value == 13 then
      local tag, ends, used = decode(FORMAT, value)
      if tag == TAG and ends > now and ends < now + HORIZON and used > 0 then return ends, used end
    end
    return now, 0
  end

  local function charge(value, limit, cost, mode)
    local n, ends, used = limit.n, open(value)
    if used + cost > n and mode ~= 'force' then return ends - now, n - used, ends - now end
    if not mode or used + cost > MOST then return 0, n - used, ends - now end
    if used == 0 then ends = window_end(limit) end
    return 0, n - used - cost, ends - now, encode(FORMAT, TAG, ends, used + cost), ends - now, ends, 0
  end

  local function amend(value, _, change, at)
    local ends, used = open(value)
    if change > 0 and at > ends then ends, used = at, 0 end
    if at ~= ends or ends == now then return end
    if used + change <= 0 then return '', 1 end
    return encode(FORMAT, TAG, ends, min(used + change, MOST)), ends - now
  end

  return charge, amend
end
define.calendar = define.fixed

-- A bucket owes used - part/window tokens as of `time`, and repays n every window. Whole numbers
-- keep that exact at any rate. It was last full at `since`, and has had `given` handed back since.
-- In a leaky bucket, a request's turn comes once all before it are repaid.
function define.token_bucket()
  local TAG, FORMAT = 66, '>BI6I6I5I6I6'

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

  -- repaid gives how long until this many tokens are back, rounded up.
  local function repaid(tokens, time, part, n, window)
    local wait = divide(window, tokens, n - 1 - part, n) + time - now
    return wait < LONGEST and wait or LONGEST
  end

  local function open(value, n, window)
    if value and #value == 30 then
      local tag, time, used, part, since, given = decode(FORMAT, value)
      if tag == TAG and time < now + HORIZON and part < window then
        if time < now then
          local refill
          refill, part = divide(n, now - time, part, window)
          time, used = now, used - refill
        end
        if used > 0 then return time, used, part, since, given end
      end
    end
    return now, 0, 0, now, 0
  end

  local function charge(value, limit, cost, mode)
    local n, window, burst, patience = limit.n, limit.window, limit.burst, limit.max_delay
    local time, used, part, since, given = open(value, n, window)
    local wait = 0
    if burst and used + cost > burst then
      wait = repaid(used + cost - burst, time, part, n, window)
    elseif patience and used > 0 then
      local turn = min(divide(window, used, -part, n) + time - now, LONGEST)
      wait = turn > patience and turn - patience or -turn
    end
    local charged = (mode == 'force' or mode and wait <= 0) and used + cost <= MOST
    if charged then used = used + cost end

    local remaining = burst and burst - used or max(min(divide(n, patience + 1, part - 1, window) + 1 - used, n), 0)
    local reset = used > 0 and repaid(remaining < 0 and 1 - remaining or 1, time, part, n, window) or 0
    if not charged then return wait, remaining, reset end
    return wait, remaining, reset, encode(FORMAT, TAG, time, used, part, since, given),
        used == 1 and reset or repaid(used, time, part, n, window), time, used - (part > 0 and 1 or 0) + given
  end

  -- A charge can be handed back only as far as the debt has stayed high ever since. The debt began
  -- at its cost or more, and at `mark` less whatever has been handed back; refills count against both.
  local function amend(value, limit, change, at, mark, cost)
    local n, window = limit.n, limit.window
    local time, used, part, since, given = open(value, n, window)
    local refill, fraction = divide(n, max(time - at, 0), 0, window)
    if change > 0 then
      if change <= refill then return end
      return select(4, charge(value, limit, change - refill, 'force'))
    end
    local owed = max(cost, mark - given) - refill
    if since > at or owed <= 0 then return end
    local back = min(-change, owed)
    used, given = used - back, given + back
    if back == owed then part = part - fraction end
    if part < 0 then used, part = used + 1, part + window end
    if used <= 0 then return '', 1 end
    if given > MOST then since, given = time, 0 end
    return encode(FORMAT, TAG, time, used, part, since, given), repaid(used, time, part, n, window)
  end

  return charge, amend
end
define.leaky_bucket = define.token_bucket

local chargers, amenders = {}, {}

local function build(algorithm)
  chargers[algorithm], amenders[algorithm] = define[algorithm]()
  return chargers[algorithm]
end

-- The operations ---------------------------------------------------------------------------------
--
-- Each takes its plan and the place of its first operand in `jobs`, and returns the next job's
-- place. It changes a key by setting both its value and its TTL.

local jobs, reply, replied
local values, ttls  -- for each key, its value or false, and a TTL if it is to be written
local undo = {}     -- the key, value and TTL that each charge of the current request replaced

local operations = {}

-- take charges a request to every limit, or to none.
--
--   denied     something else has denied the request: only report, and start bans
--   charges    each has
--     cost, limits
--     ban      how long to ban a caller that goes over. -1 starts no ban, and 0 also ignores any
--              that was not made by hand
--     confirm  only confirmed outcomes, which have counters of their own, start a ban
--     shadow   a number shared by one rule's charges, which deny nothing but each other
--     receipt  reply with receipts
--
-- Operands, for each charge: if it has `ban`, the ban's key; then for each limit its key, and if
--                            `confirm` its confirmed key.
-- Reply, for each charge:    if it has `ban`, the ban's time left; then for each limit wait,
--                            remaining, reset, and if `receipt` at, mark (0, 0 if not taken).
--
-- Limits are charged as they come. If a later one denies, that is undone, and the request is gone
-- through again, knowing what is `refused`: 0 for the request, or a shadow rule's number.
function operations.take(plan, first, refused)
  local jobs, reply, values, ttls = jobs, reply, values, ttls
  local charges, j, r, u, again = plan.charges, first, replied, 0, false
  if plan.denied then refused = refused or { [0] = true } end
  for c = 1, #charges do
    local charge = charges[c]
    local cost, limits, ban, confirm, receipt = charge.cost, charge.limits, charge.ban, charge.confirm, charge.receipt
    local ban_key, ban_reply, left, longest, earned = 0, 0, 0, 0, not confirm
    if ban then
      ban_key, ban_reply, j, r = jobs[j], r + 1, j + 1, r + 1
      local stored = values[ban_key]
      if stored and (ban ~= 0 or sub(stored, 1, 1) == '+') then left = max(stored_time(stored) - now, 0) end
      reply[r] = left
    end
    local mode = cost > 0 and left == 0 and not (refused and (refused[0] or refused[charge.shadow or 0])) and 'try'

    for l = 1, #limits do
      local limit, k = limits[l], jobs[j]
      local n, charger = limit.n, chargers[limit.algorithm] or build(limit.algorithm)
      local wait, remaining, reset, value, ttl, at, mark = NEVER, 0, 0, nil, nil, nil, nil
      if n > 0 and cost <= (limit.burst or n) then
        wait, remaining, reset, value, ttl, at, mark = charger(values[k], limit, cost, mode)
      elseif n > 0 then
        remaining, reset = select(2, charger(values[k], limit, 0, false))
      end
      if value then
        if l < #limits or c < #charges then
          undo[u + 1], undo[u + 2], undo[u + 3] = k, values[k], ttls[k] or false
          u = u + 3
        end
        values[k], ttls[k] = value, ttl
      elseif wait > 0 then
        longest, mode = max(longest, wait), false
        earned = earned or wait < NEVER and charger(values[jobs[j + 1]], limit, cost, false) > 0
      end
      reply[r + 1], reply[r + 2], reply[r + 3] = wait, remaining, reset
      j, r = j + (confirm and 2 or 1), r + 3
      if receipt then
        reply[r + 1], reply[r + 2] = at or 0, mark or 0
        r = r + 2
      end
    end

    if longest > 0 or left > 0 then
      if left == 0 and longest < NEVER and earned and ban and ban > 0 then
        left = max(ban, longest)
        values[ban_key], ttls[ban_key], reply[ban_reply] = decimal(now + left), left, left
      end
      local group = charge.shadow or 0
      refused = refused or {}
      again, refused[group] = again or u > 0 and not refused[group], true
    end
  end

  if again then
    for i = 1, u, 3 do values[undo[i]], ttls[undo[i]] = undo[i + 1], undo[i + 2] end
    return operations.take(plan, first, refused)
  end
  replied = r
  return j
end

local function change(k, value, ttl)
  if value then values[k], ttls[k] = value, ttl end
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
    change(jobs[j], '1', TICKET_TTL)
  end
  for l = 1, #limits do
    local limit, at, mark = limits[l], jobs[receipts + l * 2 - 2], jobs[receipts + l * 2 - 1]
    local charger = chargers[limit.algorithm] or build(limit.algorithm)
    local amender = amenders[limit.algorithm]
    -- The confirmed count, if any, starts from nothing where the other starts from the cost.
    for place = 0, step - 1 do
      local k, difference = jobs[first + (l - 1) * step + place], min(final, cost) - (place == 0 and cost or 0)
      if difference ~= 0 then change(k, amender(values[k], limit, difference, at, mark, cost)) end
      if final > cost then change(k, select(4, charger(values[k], limit, final - cost, 'force'))) end
    end
  end
  return receipts + #limits * 2
end

-- ban bans by hand for `duration` from now, or if `extend` for at least that. Operand: the ban's key. No reply.
function operations.ban(plan, j)
  local k = jobs[j]
  local ends = max(now + plan.duration, plan.extend and stored_time(values[k] or '') or 0)
  change(k, '+' .. decimal(ends), ends - now)
  return j + 1
end

-- clear empties `count` keys of any kind. Operands: the keys. No reply.
function operations.clear(plan, j)
  for i = j, j + plan.count - 1 do change(jobs[i], '', 1) end
  return j + plan.count
end

-- The batch --------------------------------------------------------------------------------------

local function read(keys)
  local CHUNK, count = 2000, #keys  -- unpack fails at about 8,000
  local all = redis.call('MGET', unpack(keys, 1, count < CHUNK and count or CHUNK))
  for from = CHUNK + 1, count, CHUNK do
    local more = redis.call('MGET', unpack(keys, from, min(count, from + CHUNK - 1)))
    for i = 1, #more do all[from + i - 1] = more[i] end
  end
  return all
end

local function main(keys, arguments)
  local call, grace = redis.call, 0
  if arguments[1] == 'now' then
    local time = call('TIME')
    now = time[1] * 1000 + floor(time[2] / 1000)
  else
    -- Keys expire by Redis's clock, which may run ahead of the caller's.
    now, grace = tonumber(arguments[1]), 60000
  end
  -- An empty table would get room for 32 in-process, which is most of what a lone job allocates.
  jobs, values, ttls, reply, replied = cjson.decode(arguments[2]), read(keys), { false }, { 0 }, 0

  for p = 3, #arguments do arguments[p] = cjson.decode(arguments[p]) end
  local j, last = 1, #jobs
  while j <= last do
    local plan = arguments[jobs[j] + 2]
    j = operations[plan.op](plan, j + 1)
  end

  -- Every write sets a TTL in the same command. An emptied key is overwritten, not deleted: Redis
  -- checks its memory limit only at a script's first write, and a delete would always pass.
  for k = 1, #keys do
    local ttl = ttls[k]
    if ttl then call('PSETEX', keys[k], decimal(ttl + grace), values[k]) end
  end
  return replied > 0 and reply or {}
end

return main(KEYS, ARGV)
