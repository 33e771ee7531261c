package redislimit

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
)

// A batch is full at this many jobs or keys, which keeps one script call to about a millisecond.
const (
	maxBatchJobs = 256
	maxBatchKeys = 1024
)

// A batch of this many keys is worth a call, and leaves up to half of the queue for the next one.
// Redis then has work while the replies are handed out, which gains 3% with three keys to a request.
const worthwhileKeys = 100

// batchSize is how many of these jobs, from the first, go in a batch.
func batchSize(jobs []*job) (size int) {
	for keys := 0; size < min(len(jobs), maxBatchJobs) && keys < maxBatchKeys; size++ {
		if keys >= worthwhileKeys && 2*size >= len(jobs) {
			break
		}
		keys += len(jobs[size].keys)
	}
	return size
}

// letOthersJoin gives requests that are ready to run a moment to join the next batch, if the last
// one shows that there is a crowd. A lone request would only be delayed.
func letOthersJoin(lastBatch int) {
	if lastBatch > 1 {
		runtime.Gosched()
	}
}

// A batch is the jobs of one script call, with their keys and plans each named once.
type batch struct {
	jobs    []*job
	keys    []key // for a shared key, the first of its lanes to be named
	plans   []string
	program []int64 // a negative place counts on from the last key, which is not yet known
	replies int

	keyPlaces  map[key]int64
	planPlaces map[string]int64
}

func newBatch() *batch {
	return &batch{keyPlaces: map[key]int64{}, planPlaces: map[string]int64{}}
}

func (b *batch) add(j *job) {
	place, found := b.planPlaces[string(j.plan)]
	if !found {
		plan := string(j.plan) + "]"
		b.plans = append(b.plans, plan)
		place = int64(len(b.plans))
		b.planPlaces[plan[:len(j.plan)]] = place
	}
	b.program = append(b.program, place)
	for i := range j.keys {
		b.program = append(b.program, b.placeOf(&j.keys[i]))
	}
	b.program = append(b.program, j.numbers...)
	b.jobs = append(b.jobs, j)
	b.replies += j.replies
}

// placeOf returns a key's place in the program, adding the key if it is new.
func (b *batch) placeOf(k *key) int64 {
	name := k.inRedis()
	place, found := b.keyPlaces[name]
	if !found {
		b.keys = append(b.keys, *k)
		place = int64(len(b.keys))
		b.keyPlaces[name] = place
	} else if b.keys[place-1].lane != k.lane {
		return -(int64(len(sharedWindows))*(place-1) + int64(k.lane))
	}
	return place
}

// appendProgram appends the jobs as the script takes them.
func (b *batch) appendProgram(text []byte) []byte {
	separator := byte('[')
	for _, n := range b.program {
		if n < 0 {
			n = int64(len(b.keys)) - n
		}
		text, separator = strconv.AppendInt(append(text, separator), n, 10), ','
	}
	return append(text, ']')
}

// finish hands each job its part of the reply, or the error, and empties the batch.
func (b *batch) finish(reply []int64, err error) {
	if err == nil && len(reply) != b.replies {
		err = fmt.Errorf("the script gave %d numbers, want %d", len(reply), b.replies)
	}
	for _, j := range b.jobs {
		if err != nil {
			j.finish(nil, err)
			continue
		}
		own := slices.Clip(reply[:j.replies])
		reply = reply[j.replies:]
		j.finish(own, nil)
	}
	clear(b.keyPlaces)
	clear(b.planPlaces)
	b.jobs, b.keys, b.plans, b.program, b.replies = b.jobs[:0], b.keys[:0], b.plans[:0], b.program[:0], 0
}
