-- Decides a batch of jobs: reads the clock once, reads every key at once, runs the jobs in
-- order, and writes each changed key once. Times are whole Unix milliseconds.
--
-- Try it. This charges the key "alice" twice under a limit of 1 a minute:
--
--   redis-cli --eval lua/limit.lua alice , now '[1,1, 1,1]' 0 '["spend",1,"sliding",1,60000,0]'
--
-- CALLING CONVENTION
--
--   KEYS      every key of the batch, each once
--   ARGV[1]   "now" for Redis's clock, or a time
--   ARGV[2]   the jobs, as one JSON array of numbers. A job is the number of its plan (1 is
--             ARGV[4]), then that plan's operands. A key is given by its place in KEYS.
--   ARGV[3]   a digit for each key: 0, or for a shared key the lane that its place stands for.
--             Any other lane of the k-th key has the place #KEYS + 4 * (k - 1) + lane.
--   ARGV[4..] the plans, as flat JSON arrays. Jobs that differ only in their keys share one.
--
-- The reply is one array of integers, job after job. "The operations", below, gives each
-- plan's fields, operands and reply. In a plan, a limit is four fields:
--
--   "sliding"       n, window, its lane or 0
--   "fixed"         n, window, false, or for a calendar the start of any one window
--   "token_bucket"  n, window, burst
--   "leaky_bucket"  n, window, the longest delay
--
-- A caller's sliding logs for a second, a minute, an hour and a day are lanes 1 to 4 of one shared
-- key. The operations take each lane for a key of its own; only "In Redis", at the end, knows better.
--
-- STORED FORMAT 1
--
-- Every value is a string with a TTL. Packed numbers are unsigned and big-endian; their widths
-- in bytes are in brackets. A value of no such shape, or an empty one, counts as absent.
--
--   sliding, one hit   its lane * 10^13 + its time, in decimal
--   sliding            its lane as a digit, W[1] total[6] oldest time[6] newest time[6] newest count[6],
--                      then up to 128 older entries, oldest first: the low bytes of a time[W+1],
--                      count[W]. W is 1 to 6, and W+1 bytes are enough to hold the window.
--   several lanes      a zero byte, then for each of the four: a length[2], and its log
--   the same, one hit  "9", then for each of the four "1" if it has the hit or else "0", then the time
--   fixed, calendar    "F" end of the window[6] used[6]
--   both buckets       "B" time[6] used[6] part[5] since[6] given[6]
--   a ban              its end, in decimal, after a "+" if it was made by hand
--   a settled ticket   "1"
--
-- Redis runs all of this file for each call, and allocates every table, every function and every
-- local that a function captures. For a lone job that costs more than deciding. So a plan is flat,
-- an algorithm is built only when a batch needs it, and functions reach the libraries as globals.

local MOST = 2 ^ 47   -- the cap on a counter's debt, so that it fits six bytes
local HORIZON = 7e10  -- a stored time over two years ahead is damage

local now

-- stored_time reads a time in decimal, less a base, and gives 0 for anything else.
local function stored_time(value, base)
  local time = (#value < 16 and tonumber(value) or 0) - base
  return time > 0 and time < now + HORIZON and math.floor(time) or 0
end

-- The algorithms ---------------------------------------------------------------------------------
--
-- Each entry of `define` builds one algorithm: two functions of a stored value, which is false if
-- absent, and of a limit's three numbers. They change nothing themselves.
--
--   charge(value, n, window, extra, cost, mode)  -->  wait, remaining, reset [, value, ttl, at, mark]
--
--     mode is false to look, 'try' to charge if the cost fits, or 'force' to charge regardless.
--     wait is how long until the cost fits; if negative, it fits once held that long. reset is how
--     long until more remains. If charged, the new value follows, with a receipt: at, mark.
--
--   amend(value, n, window, extra, change, at, mark, cost)  -->  [value, ttl]
--
--     changes the count as of that receipt's charge, unless the charge's time is over.

-- A sliding window is a log of (time, count) entries. Up to a limit of 128 each millisecond has
-- its own. Above that, hits in the same 1/128 of the window share an entry that carries the latest
-- hit's time, so quota returns a little late and never early. A hit mostly needs only the head, and
-- the older entries are just copied. They are narrow because Redis hashes every byte of each copy.
local function sliding()
  local formats = { '>I2I1', '>I3I2', '>I4I3', '>I5I4', '>I6I5', '>I7I6' }
  local lone_time, lone_texts

  local function width_for(window, count)
    local width, most = 1, 256
    while count >= most or window > most * 256 do width, most = width + 1, most * 256 end
    return width
  end

  local function same_slice(earlier, later, window)
    return earlier * 128 >= math.floor(later * 128 / window) * window
  end

  -- entry gives an older entry's time and count. It is within a window of the newest entry's time.
  local function entry(packed, place, width, time)
    local low, count = struct.unpack(formats[width], packed, place)
    return time - (time - low) % 256 ^ (width + 1), count
  end

  -- open drops what has expired. It gives the total, the oldest entry's time, the newest entry's
  -- time and count, and the older entries with their width.
  local function open(value, window, lane)
    local length = #value
    if length < 26 then
      local time = stored_time(value, lane * 1e13)
      if time + window > now then return 1, time, time, 1, '', 1 end
      return 0, 0, 0, 0, '', 1
    end
    local width, total, oldest, time, count = struct.unpack('>BI6I6I6I6', value, 2)
    local size, expired = 2 * width + 1, (time > now and time or now) - window
    if time <= expired or time > now + HORIZON or oldest > time or total < count or
        not formats[width] or length > 26 + 128 * size or (length - 26) % size ~= 0 then
      return 0, 0, 0, 0, '', 1
    end
    if oldest > expired then return total, oldest, time, count, string.sub(value, 27), width end
    for place = 27, length, size do
      local at, spent = entry(value, place, width, time)
      if at > expired then return math.max(total, count), at, time, count, string.sub(value, place), width end
      total = total - spent
    end
    return count, time, time, count, '', 1
  end

  local function close(lane, total, oldest, time, count, older, width)
    if total > 1 or count ~= 1 then
      return struct.pack('>BBI6I6I6I6c0', 48 + lane, width, total, older == '' and time or oldest, time, count, older)
    end
    -- Redis keeps a decimal integer in no extra memory, and most callers come once.
    if time ~= lone_time then lone_time, lone_texts = time, {} end
    local text = lone_texts[lane] or string.format('%d', lane * 1e13 + time)
    lone_texts[lane] = text
    return text
  end

  -- repack is the slow way to any change: it adds a hit as the i-th entry, or to it, and packs anew.
  local function repack(value, window, lane, i, joins, at, cost)
    local total, _, time, count, older, width = open(value, window, lane)
    local times, counts = {}, {}
    for place = 1, #older, 2 * width + 1 do
      local e = #times + 1
      times[e], counts[e] = entry(older, place, width, time)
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
    width = math.min(width_for(window, math.max(unpack(counts))), #formats)
    for e = 1, last - 1 do parts[e] = struct.pack(formats[width], times[e], counts[e]) end
    return close(lane, total + cost, times[1], times[last], counts[last], table.concat(parts), width)
  end

  -- Only amend gives `at`, to date a hit earlier than now.
  local function charge(value, n, window, lane, cost, mode, at)
    local total, oldest, time, count, older, width = 0, 0, 0, 0, '', 1
    if value then total, oldest, time, count, older, width = open(value, window, lane) end
    if total + cost > n and mode ~= 'force' then
      -- The cost fits once enough entries have expired.
      local excess, last = total + cost - n, time
      for place = 1, #older, 2 * width + 1 do
        local at, spent = entry(older, place, width, time)
        excess = excess - spent
        if excess <= 0 then last = math.max(at, oldest) break end
      end
      return last + window - now, n - total, oldest + window - now
    elseif not mode or total + cost > MOST then
      return 0, n - total, total > 0 and oldest + window - now or 0
    end

    at = at or now
    if at < time then at = time end
    if count == 0 or at == time or n > 128 and same_slice(time, at, window) then
      if older == '' then oldest = at end
      value = close(lane, total + cost, oldest, at, count + cost, older, width)
    else
      if older == '' then width = width_for(window, count) end
      local entries = #older / (2 * width + 1)
      if entries == 128 or count > 255 and width_for(window, count) > width then
        value = repack(value, window, lane, entries + 2, false, at, cost)
      else
        -- The head, the older entries and one more, in one step: each step makes a string to collect.
        value = struct.pack('>BBI6I6I6I6c0' .. formats[width],
            48 + lane, width, total + cost, oldest, at, cost, older, time, count)
      end
    end
    return 0, n - total - cost, oldest + window - now, value, at + window - now, at, 0
  end

  -- Merging only ever moves a hit later within its slice, so the hit at `at` is in the first entry
  -- from then on. No time moves here: a race can deny wrongly, but never admit wrongly.
  local function amend(value, n, window, lane, change, at)
    local total, _, time, count, older, width = open(value or '', window, lane)
    if at + window <= math.max(now, time) or at > time and change < 0 then return end
    -- If the clock has stepped back, a hit dated after now could be over a window from the oldest entry.
    if at > time then return select(4, charge(value, n, window, lane, change, 'force', math.min(at, now))) end
    local size, place, found, held = 2 * width + 1, #older + 1, time, count
    while place > 1 do
      local earlier, spent = entry(older, place - size, width, time)
      if earlier < at then break end
      place, found, held = place - size, earlier, spent
    end
    local joins = found == at or (change < 0 or n > 128) and same_slice(at, found, window)
    local ttl = time + window - now
    change = math.max(change, -held)
    if not joins and change <= 0 then
      return
    elseif joins and place > #older then
      count = count + change
    elseif joins and held + change < 256 ^ width then
      local changed = held + change > 0 and struct.pack(formats[width], found, held + change) or ''
      older = string.sub(older, 1, place - 1) .. changed .. string.sub(older, place + size)
    else
      return repack(value, window, lane, (place - 1) / size + 1, joins, at, change), ttl
    end
    if total + change <= 0 then return '', 1 end
    return close(lane, total + change, older ~= '' and entry(older, 1, width, time), time, count, older, width), ttl
  end

  return charge, amend, open
end

-- A fixed window starts at its first hit. A calendar's windows line up with a given start.
local function fixed()
  local TAG, FORMAT = 70, '>BI6I6'

  local function open(value)
    if value and #value == 13 then
      local tag, ends, used = struct.unpack(FORMAT, value)
      if tag == TAG and ends > now and ends < now + HORIZON and used > 0 then return ends, used end
    end
    return now, 0
  end

  local function close(ends, used)
    return struct.pack(FORMAT, TAG, ends, used), ends - now
  end

  local function charge(value, n, window, start, cost, mode)
    local ends, used = open(value)
    if used + cost > n and mode ~= 'force' then return ends - now, n - used, ends - now end
    if not mode or used + cost > MOST then return 0, n - used, ends - now end
    if used == 0 then ends = (start and now - (now - start) % window or now) + window end
    local ttl
    value, ttl = close(ends, used + cost)
    return 0, n - used - cost, ttl, value, ttl, ends, 0
  end

  local function amend(value, _, _, _, change, at)
    local ends, used = open(value)
    if change > 0 and at > ends then ends, used = at, 0 end
    if at ~= ends or ends == now then return end
    if used + change <= 0 then return '', 1 end
    return close(ends, math.min(used + change, MOST))
  end

  return charge, amend
end

-- A bucket owes used - part/window tokens as of `time`, and repays n every window. Whole numbers
-- keep that exact at any rate. It was last full at `since`, and has had `given` handed back since.
-- In a leaky bucket, a request's turn comes once all before it are repaid.
local function bucket(algorithm)
  local TAG, FORMAT = 66, '>BI6I6I5I6I6'
  local LONGEST = 3e12  -- the cap on a wait, and on a TTL: 95 years

  -- divide gives the quotient and remainder of (a*b + plus) / c, for a and c below 2^41.
  -- A product too large for a double is taken ten bits at a time.
  local function divide(a, b, plus, c)
    local quotient, rest = 0, a * b
    if rest >= 2 ^ 51 then
      local high = math.floor(b / 1024)
      quotient, rest = divide(a, high, 0, c)
      quotient, rest = quotient * 1024, rest * 1024 + a * (b - high * 1024)
    end
    local more = math.floor((rest + plus) / c)
    return quotient + more, rest + plus - more * c
  end

  -- repaid gives how long until this many tokens are back, rounded up.
  local function repaid(tokens, time, part, n, window)
    local wait = divide(window, tokens, n - 1 - part, n) + time - now
    return wait < LONGEST and wait or LONGEST
  end

  local function open(value, n, window)
    if value and #value == 30 then
      local tag, time, used, part, since, given = struct.unpack(FORMAT, value)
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

  local function charge(value, n, window, extra, cost, mode)
    local burst, patience = algorithm == 'token_bucket' and extra, algorithm == 'leaky_bucket' and extra
    local time, used, part, since, given = open(value, n, window)
    local wait = 0
    if burst and used + cost > burst then
      wait = repaid(used + cost - burst, time, part, n, window)
    elseif patience and used > 0 then
      local turn = math.min(divide(window, used, -part, n) + time - now, LONGEST)
      wait = turn > patience and turn - patience or -turn
    end
    local charged = (mode == 'force' or mode and wait <= 0) and used + cost <= MOST
    if charged then used = used + cost end

    local remaining = burst and burst - used or math.max(math.min(divide(n, patience + 1, part - 1, window) + 1 - used, n), 0)
    local reset = used > 0 and repaid(remaining < 0 and 1 - remaining or 1, time, part, n, window) or 0
    if not charged then return wait, remaining, reset end
    return wait, remaining, reset, struct.pack(FORMAT, TAG, time, used, part, since, given),
        used == 1 and reset or repaid(used, time, part, n, window), time, used - (part > 0 and 1 or 0) + given
  end

  -- A charge can be handed back only as far as the debt has stayed high ever since. The debt began
  -- at its cost or more, and at `mark` less whatever has been handed back; refills count against both.
  local function amend(value, n, window, extra, change, at, mark, cost)
    local time, used, part, since, given = open(value, n, window)
    local refill, fraction = divide(n, math.max(time - at, 0), 0, window)
    if change > 0 then
      if change <= refill then return end
      return select(4, charge(value, n, window, extra, change - refill, 'force'))
    end
    local owed = math.max(cost, mark - given) - refill
    if since > at or owed <= 0 then return end
    local back = math.min(-change, owed)
    used, given = used - back, given + back
    if back == owed then part = part - fraction end
    if part < 0 then used, part = used + 1, part + window end
    if used <= 0 then return '', 1 end
    if given > MOST then since, given = time, 0 end
    return struct.pack(FORMAT, TAG, time, used, part, since, given), repaid(used, time, part, n, window)
  end

  return charge, amend
end

local define = { sliding = sliding, fixed = fixed, token_bucket = bucket, leaky_bucket = bucket }
local chargers, amenders = {}, {}

local function build(algorithm)
  chargers[algorithm], amenders[algorithm] = define[algorithm](algorithm)
  return chargers[algorithm]
end

-- The operations ---------------------------------------------------------------------------------
--
-- Each takes its plan and the place of its first operand in `jobs`, and returns the next job's
-- place. One that replies also takes, and returns, the length of `reply` so far. `values` has each
-- key's value, or false. To change a key is to set that and its entry in `ttls`.

-- spend is take for the usual request, which has one limit and nothing else. Its plan is "spend",
-- a cost from 1 to what the limit can ever admit, and the limit. It goes on through the following
-- jobs that share its plan. Operand: the limit's key. Reply: wait, remaining, reset.
local function spend(plan, jobs, j, values, ttls, reply, r)
  local cost, algorithm, n, window, extra, same = plan[2], plan[3], plan[4], plan[5], plan[6], jobs[j - 1]
  local charge = chargers[algorithm] or build(algorithm)
  repeat
    local k = jobs[j]
    local wait, remaining, reset, value, ttl = charge(values[k], n, window, extra, cost, 'try')
    if value then values[k], ttls[k] = value, ttl end
    reply[r + 1], reply[r + 2], reply[r + 3] = wait, remaining, reset
    j, r = j + 2, r + 3
  until jobs[j - 1] ~= same
  return j - 1, r
end

-- take charges a request to every limit, or to none. Its plan is "take", and whether something
-- else has denied the request, in which case it only reports and starts bans. Then, for each charge:
--
--   cost       from 0, which only looks
--   ban        how long to ban a caller that goes over. -1 starts no ban, 0 also ignores any that
--              was not made by hand, and false does not look for one
--   group      0, or a number shared by a shadow rule's charges, which deny nothing but each other
--   receipts   whether to reply with them
--   confirms   whether only confirmed outcomes, which have counters of their own, start a ban
--   how many limits there are, and then each
--
-- Operands, for each charge: if `ban`, the ban's key; then for each limit its key, and if
--                            `confirms` its confirmed key.
-- Reply, for each charge:    if `ban`, the ban's time left; then for each limit wait, remaining,
--                            reset, and if `receipts` at, mark (0, 0 if not taken).
--
-- Limits are charged as they come. If a later one denies, that is undone, and the request is gone
-- through again, knowing which groups are `refused`.
local function take(plan, jobs, first, values, ttls, undo, reply, replied, refused)
  local NEVER = 1e15  -- the wait where waiting cannot help
  local p, fields, j, r, u, again = 3, #plan, first, replied, 0, false
  if plan[2] then refused = refused or { [0] = true } end
  while p < fields do
    local cost, ban, group, receipts, confirms = plan[p], plan[p + 1], plan[p + 2], plan[p + 3], plan[p + 4]
    local ban_key, ban_reply, left, longest, earned = 0, 0, 0, 0, not confirms
    if ban then
      ban_key, ban_reply, j, r = jobs[j], r + 1, j + 1, r + 1
      local stored = values[ban_key]
      if stored and (ban ~= 0 or string.sub(stored, 1, 1) == '+') then left = math.max(stored_time(stored, 0) - now, 0) end
      reply[r] = left
    end
    local mode = cost > 0 and left == 0 and not (refused and (refused[0] or refused[group])) and 'try'

    local limits = p + 6
    p = limits + 4 * plan[p + 5]
    for l = limits, p - 1, 4 do
      local algorithm, n, window, extra, k = plan[l], plan[l + 1], plan[l + 2], plan[l + 3], jobs[j]
      local charge, stored = chargers[algorithm] or build(algorithm), values[k]
      local wait, remaining, reset, value, ttl, at, mark = NEVER, 0, 0, nil, nil, nil, nil
      if n > 0 and cost <= (algorithm == 'token_bucket' and extra or n) then
        wait, remaining, reset, value, ttl, at, mark = charge(stored, n, window, extra, cost, mode)
      elseif n > 0 then
        remaining, reset = select(2, charge(stored, n, window, extra, 0, false))
      end
      if value then
        if l + 4 < fields then
          undo[u + 1], undo[u + 2], undo[u + 3] = k, stored, ttls[k] or false
          u = u + 3
        end
        values[k], ttls[k] = value, ttl
      elseif wait > 0 then
        longest, mode = math.max(longest, wait), false
        earned = earned or wait < NEVER and charge(values[jobs[j + 1]], n, window, extra, cost, false) > 0
      end
      reply[r + 1], reply[r + 2], reply[r + 3] = wait, remaining, reset
      j, r = j + (confirms and 2 or 1), r + 3
      if receipts then
        reply[r + 1], reply[r + 2] = at or 0, mark or 0
        r = r + 2
      end
    end

    if longest > 0 or left > 0 then
      if left == 0 and longest < NEVER and earned and ban and ban > 0 then
        left = math.max(ban, longest)
        values[ban_key], ttls[ban_key], reply[ban_reply] = string.format('%d', now + left), left, left
      end
      refused = refused or {}
      again, refused[group] = again or u > 0 and not refused[group], true
    end
  end

  if not again then return j, r end
  for i = 1, u, 3 do values[undo[i]], ttls[undo[i]] = undo[i + 1], undo[i + 2] end
  return take(plan, jobs, first, values, ttls, undo, reply, replied, refused)
end

-- settle corrects a charge that was taken. Its plan is "settle", then:
--
--   once         whether to ignore the job if its ticket was settled in the last minute
--   cost, final  what was taken, and what it should have been
--   confirms and the limits, as they were for take
--
-- Operands: if `once`, the ticket's key; for each limit its key, and if `confirms` its confirmed
-- key; then for each limit its receipt: at, mark. No reply.
local function settle(plan, jobs, j, values, ttls)
  local once, cost, final, counters, limits = plan[2], plan[3], plan[4], plan[5] and 2 or 1, plan[6]
  local receipts = j + (once and 1 or 0) + limits * counters
  if once then
    if values[jobs[j]] == '1' then return receipts + limits * 2 end
    values[jobs[j]], ttls[jobs[j]] = '1', 60000
    j = j + 1
  end
  for l = 7, #plan, 4 do
    local algorithm, n, window, extra = plan[l], plan[l + 1], plan[l + 2], plan[l + 3]
    local charge, at, mark = chargers[algorithm] or build(algorithm), jobs[receipts], jobs[receipts + 1]
    -- The confirmed count, if any, starts from nothing where the other starts from the cost.
    for counter = 1, counters do
      local k, change = jobs[j], math.min(final, cost) - (counter == 1 and cost or 0)
      if change ~= 0 then
        local value, ttl = amenders[algorithm](values[k], n, window, extra, change, at, mark, cost)
        if value then values[k], ttls[k] = value, ttl end
      end
      if final > cost then
        local value, ttl = select(4, charge(values[k], n, window, extra, final - cost, 'force'))
        if value then values[k], ttls[k] = value, ttl end
      end
      j = j + 1
    end
    receipts = receipts + 2
  end
  return receipts
end

-- ban_by_hand's plan is "ban", a duration from now, and whether a longer ban is to stay.
-- Operand: the ban's key. No reply.
local function ban_by_hand(plan, jobs, j, values, ttls)
  local k, duration, extend = jobs[j], plan[2], plan[3]
  local ends = math.max(now + duration, extend and stored_time(values[k] or '', 0) or 0)
  values[k], ttls[k] = string.format('+%d', ends), ends - now
  return j + 1
end

-- clear empties keys of any kind. Its plan is "clear", and how many. Operands: the keys. No reply.
local function clear(plan, jobs, j, values, ttls)
  for i = j, j + plan[2] - 1 do values[jobs[i]], ttls[jobs[i]] = '', 1 end
  return j + plan[2]
end

-- decide runs the jobs in order, as of a time, and returns the length of the reply.
local function decide(time, jobs, plans, values, ttls, undo, reply)
  now = time
  local j, last, replied = 1, #jobs, 0
  while j < last do
    local plan = plans[jobs[j]]
    local operation = plan[1]
    if operation == 'spend' then
      j, replied = spend(plan, jobs, j + 1, values, ttls, reply, replied)
    elseif operation == 'take' then
      j, replied = take(plan, jobs, j + 1, values, ttls, undo, reply, replied)
    else
      j = (operation == 'settle' and settle or operation == 'ban' and ban_by_hand or clear)(plan, jobs, j + 1, values, ttls)
    end
  end
  return replied
end

-- In-process, all above runs once. The host then calls decide, and reads and writes the keys itself.
if not redis then return decide end

-- In Redis ---------------------------------------------------------------------------------------

-- Each key costs Redis more than deciding on it, so sharing one gains a seventh with three limits.
-- A log starts with its lane, so a key with one lane, the usual kind, is neither split nor joined.

-- split gives the four logs of a shared key's value, each false or empty if absent.
local function split(value)
  local first, a, b, c, d = string.byte(value, 1, 5)
  if first == 57 then  -- '9'; and '1' is 49
    local time = string.sub(value, 6)
    return a == 49 and '1' .. time, b == 49 and '2' .. time, c == 49 and '3' .. time, d == 49 and '4' .. time
  elseif first == 0 then
    local whole, a, b, c, d = pcall(struct.unpack, '>xI2c0I2c0I2c0I2c0', value)
    if whole then return a, b, c, d end
  end
  return first == 49 and value, first == 50 and value, first == 51 and value, first == 52 and value
end

-- joiner builds the reverse of split: a function of the place before a key's lanes, which gives
-- the key's value and TTL. It keeps the lanes that no job changed, until they expire.
local function joiner(values, ttls)
  local open, seen_a, seen_b, seen_c, seen_d, joined

  local function live(before, lane, window)
    local log, ttl = values[before + lane], ttls[before + lane]
    if not log or log == '' then return '', 1 elseif ttl then return log, ttl end
    open = open or select(3, sliding())
    ttl = select(3, open(log, window, lane)) + window - now
    if ttl > 0 then return log, ttl end
    return '', 1
  end

  local function pack(a, b, c, d)
    local last = d ~= '' and d or c ~= '' and c or b ~= '' and b or a
    if #last == #a + #b + #c + #d then return last end
    local time = #last < 26 and string.sub(last, 2)
    if time and (a == '' or a == '1' .. time) and (b == '' or b == '2' .. time) and (c == '' or c == '3' .. time) then
      return '9' .. (a == '' and '0' or '1') .. (b == '' and '0' or '1') ..
          (c == '' and '0' or '1') .. (d == '' and '0' or '1') .. time
    end
    return struct.pack('>xI2c0I2c0I2c0I2c0', #a, a, #b, b, #c, c, #d, d)
  end

  return function(before)
    local a, ttl_a = live(before, 1, 1000)
    local b, ttl_b = live(before, 2, 60000)
    local c, ttl_c = live(before, 3, 3600000)
    local d, ttl_d = live(before, 4, 86400000)
    -- Newcomers in one batch all have the same logs, so those are packed once.
    if a ~= seen_a or b ~= seen_b or c ~= seen_c or d ~= seen_d then
      seen_a, seen_b, seen_c, seen_d, joined = a, b, c, d, pack(a, b, c, d)
    end
    return joined, math.max(ttl_a, ttl_b, ttl_c, ttl_d)
  end
end

local call, keys, arguments, time, grace = redis.call, KEYS, ARGV, 0, 0
if arguments[1] == 'now' then
  time = call('TIME')
  time = time[1] * 1000 + math.floor(time[2] / 1000)
else
  -- Keys expire by Redis's clock, which may run ahead of the caller's.
  time, grace = tonumber(arguments[1]), 60000
end

local CHUNK = 2000  -- unpack fails at about 8,000
local values = call('MGET', unpack(keys, 1, #keys < CHUNK and #keys or CHUNK))
for from = CHUNK + 1, #keys, CHUNK do
  local more = call('MGET', unpack(keys, from, math.min(#keys, from + CHUNK - 1)))
  for i = 1, #more do values[from + i - 1] = more[i] end
end

-- A shared key that holds anything but its own place's lane is spread over the places of all four.
local byte, count, lanes = string.byte, #keys, arguments[3]
for k = 1, count do
  local digit = values[k] and byte(lanes, k)
  if digit and digit ~= 48 and digit ~= byte(values[k]) then
    local s = count + 4 * (k - 1)
    values[s + 1], values[s + 2], values[s + 3], values[s + 4] = split(values[k])
    values[k] = values[s + digit - 48]
  end
end

local jobs, plans, ttls, reply = cjson.decode(arguments[2]), arguments, {}, {}
for a = 4, #arguments do plans[a - 3] = cjson.decode(arguments[a]) end
decide(time, jobs, plans, values, ttls, {}, reply)

-- A changed key with a log in any of those places is put together again.
if table.maxn(values) > count then
  local join = joiner(values, ttls)
  for k = 1, count do
    local s = count + 4 * (k - 1)
    if ttls[s + 1] or ttls[s + 2] or ttls[s + 3] or ttls[s + 4] or
        ttls[k] and (values[s + 1] or values[s + 2] or values[s + 3] or values[s + 4]) then
      local own = s + byte(lanes, k) - 48
      values[own], ttls[own] = values[k], ttls[k]
      values[k], ttls[k] = join(s)
    end
  end
end

-- Every write sets a TTL in the same command. An emptied key is overwritten, not deleted: Redis
-- checks its memory limit only at a script's first write, and a delete would always pass.
-- Spelling a TTL is slow, and most are one of a few, so the last three are kept.
local ttl1, text1, ttl2, text2, ttl3, text3
for k = 1, count do
  local ttl = ttls[k]
  if ttl then
    if ttl ~= ttl1 then
      local text = ttl == ttl2 and text2 or ttl == ttl3 and text3 or string.format('%d', ttl + grace)
      ttl1, text1, ttl2, text2, ttl3, text3 = ttl, text, ttl1, text1, ttl2, text2
    end
    call('PSETEX', keys[k], text1, values[k])
  end
end
return reply
