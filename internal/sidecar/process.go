package sidecar

import (
	"context"
	"fmt"
	"log/slog"
	"os"
)

// heapFloor returns memory to keep alive, which spaces out collections while the live heap is only
// a few megabytes. It is never touched, so it is not resident, and unlike a memory limit it cannot
// make the collector thrash. An operator's own settings are left to work alone.
func heapFloor() []byte {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return make([]byte, 24<<20)
}

// redisLog keeps the client's line for every failed dial out of the log, which has one for the outage.
type redisLog struct{ *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	if l.Enabled(ctx, slog.LevelDebug) {
		l.DebugContext(ctx, fmt.Sprintf(format, args...))
	}
}
