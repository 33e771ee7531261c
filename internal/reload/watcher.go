package reload

import (
	"context"
	"os"
	"time"

	"extauthz/pkg/rules"
)

const (
	// settle is the time between two looks. A half-written file can be valid YAML, so a change
	// counts only when two looks in a row agree.
	settle = 500 * time.Millisecond

	// An edit can keep a file's size and time, so files that seem untouched are read as well, but at
	// no more than idleBytes a look on average: small sets every time, the largest twice a minute.
	idleBytes = 256 << 10
	openBytes = 4 << 10 // what opening a file counts as
)

// A Watcher notices when the rules at a path change. It polls, which works alike for renames, link
// swaps and network file systems.
type Watcher struct {
	piped    *rules.Set // the rules, if they came from a stream
	listing  listing    // at the last read
	digest   uint64     // of the last read
	reported uint64     // the digest of the last rules handed out, good or bad
	unpaid   int64      // bytes of the last read that later looks have yet to make up for
}

// NewWatcher loads the rules at path as Load does, and returns them with a Watcher for what follows.
func NewWatcher(path string) (*Watcher, *rules.Set, error) {
	w := &Watcher{}
	set, err := w.report(w.read(list(path)))
	if err != nil {
		return nil, nil, err
	}
	if w.listing.isStream() {
		w.piped = set
	}
	return w, set, nil
}

// Run calls loaded with the new rules, or with what is wrong with them, once for each change that
// has stood still for half a second. Undoing a bad edit is a change; saving the same content is not.
// A signal on hup loads at once, changed or not. Rules from a pipe never change.
//
// Run returns when ctx ends. It must not be called twice.
func (w *Watcher) Run(ctx context.Context, hup <-chan os.Signal, loaded func(*rules.Set, error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hup:
			if w.piped != nil {
				loaded(w.piped, nil)
			} else {
				loaded(w.report(w.read(w.list())))
			}
		case <-time.After(settle): // Not a ticker, whose ticks come closer together after a slow load.
			if s, changed := w.look(); changed {
				loaded(w.report(s))
			}
		}
	}
}

// look returns the files if they differ from those last reported, and are as they were one look ago.
func (w *Watcher) look() (s snapshot, changed bool) {
	if w.piped != nil {
		return snapshot{}, false
	}
	now := w.list()
	idle := now.equal(w.listing) && w.digest == w.reported
	w.unpaid -= idleBytes
	if idle && w.unpaid > 0 {
		return snapshot{}, false
	}
	lastListing, lastDigest := w.listing, w.digest
	s = w.read(now)
	stoodStill := w.digest == lastDigest && w.listing.equal(lastListing)
	return s, stoodStill && w.digest != w.reported
}

func (w *Watcher) list() listing { return list(w.listing.path).rereadable() }

func (w *Watcher) read(l listing) snapshot {
	s := takeSnapshot(l)
	w.listing, w.digest, w.unpaid = s.listing, s.digest(), 0
	for _, f := range s.files {
		w.unpaid += openBytes + int64(len(f.Data))
	}
	return s
}

// report parses the snapshot that was read last, and notes that it has been handed out.
func (w *Watcher) report(s snapshot) (*rules.Set, error) {
	w.reported = w.digest
	return s.parse()
}
