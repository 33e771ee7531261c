package sidecar

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/redis/go-redis/v9"
)

// heapFloor spaces out collections while the live heap is only a few megabytes. It is never
// touched, so it takes no memory itself, and unlike a memory limit it cannot make the collector thrash.
var heapFloor []byte

// tuneProcess makes the settings that are global to the process.
func tuneProcess(log *slog.Logger) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		heapFloor = make([]byte, 24<<20)
	}
	redis.SetLogger(redisLog{log})
}

// redisLog keeps the client's line for every failed dial out of the log, which has one for the outage.
type redisLog struct{ *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	if l.Enabled(ctx, slog.LevelDebug) {
		l.DebugContext(ctx, fmt.Sprintf(format, args...))
	}
}
