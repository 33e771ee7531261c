package redislimit

import (
	"sync/atomic"
	"testing"
	"time"

	"extauthz/pkg/limit"
)

// BenchmarkTake times each algorithm for 20,000 callers, one at a time and 128 at once.
func BenchmarkTake(b *testing.B) {
	ids := make([]limit.ID, 20000)
	for i := range ids {
		ids[i] = idOf(i)
	}
	for _, store := range [][2]string{{"embedded", ""}, {"redis", sharedRedis.URL()}} {
		for _, a := range allAlgorithms {
			template := charge("api", 0, counting(a, 100, time.Minute))
			var next atomic.Int64
			take := func(r *rig, c []limit.Charge) {
				c[0].ID = ids[next.Add(1)%int64(len(ids))]
				if _, err := r.Take(background, c); err != nil {
					b.Error(err)
				}
			}
			b.Run(store[0]+"/"+a.String()+"/alone", func(b *testing.B) {
				r, c := onRealClock(b, Options{URL: store[1]}), []limit.Charge{template}
				for b.Loop() {
					take(r, c)
				}
			})
			b.Run(store[0]+"/"+a.String()+"/together", func(b *testing.B) {
				r := onRealClock(b, Options{URL: store[1]})
				b.SetParallelism(64)
				b.RunParallel(func(pb *testing.PB) {
					for c := []limit.Charge{template}; pb.Next(); {
						take(r, c)
					}
				})
			})
		}
	}
}
