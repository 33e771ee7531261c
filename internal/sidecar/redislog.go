package sidecar

import (
	"context"
	"fmt"
	"log/slog"
)

// redisLog keeps the client's line for every failed dial out of the log, which has one for the outage.
type redisLog struct{ *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	if l.Enabled(ctx, slog.LevelDebug) {
		l.DebugContext(ctx, fmt.Sprintf(format, args...))
	}
}
