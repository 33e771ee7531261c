package accesslog

import (
	"io"

	"extauthz/internal/timeq"
)

// A proxy logs a request when it ends, under the time that it began. Entries are held back this
// long, and up to this many, for slower requests to catch up.
const (
	holdMillis = 60_000
	mostHeld   = 100_000
)

// A Reader merges logs into one stream, in order of time. Its memory does not grow with their length.
type Reader struct {
	parser *parser
	files  []*file
	// heads orders the unfinished files by when their next line was written.
	heads  timeq.Queue[*file]
	held   timeq.Queue[*Entry]
	latest int64 // the time of the entry read last
}

// NewReader reads up to each source's first entry; a source without one is an error.
// headers names, in lower case, those that entries are to keep.
func NewReader(sources []Source, headers []string) (*Reader, error) {
	r := &Reader{parser: &parser{headers: headers, jsonKeys: map[string]jsonKey{}}}
	for _, source := range sources {
		f, err := open(source, r.parser)
		if err != nil {
			return nil, err
		}
		r.files = append(r.files, f)
		r.queue(f)
	}
	return r, nil
}

func (r *Reader) queue(f *file) {
	if f.head != nil {
		r.heads.Push(f.head.Time+f.head.Duration, f)
	}
}

// Next returns the next entry, or io.EOF. One that was logged over a minute or 100,000 lines
// out of order comes late, so its time is before the last one's.
func (r *Reader) Next() (*Entry, error) {
	for r.heads.Len() > 0 && !r.heldEnough() {
		_, f := r.heads.Pop()
		r.latest = f.head.Time
		r.held.Push(f.head.Time, f.head)
		if err := f.advance(r.parser); err != nil {
			return nil, err
		}
		r.queue(f)
	}
	if r.held.Len() == 0 {
		return nil, io.EOF
	}
	_, e := r.held.Pop()
	return e, nil
}

// heldEnough reports whether the earliest entry is to wait no longer.
func (r *Reader) heldEnough() bool {
	return r.held.Len() >= mostHeld || r.held.Due(r.latest-holdMillis)
}

// Skipped counts the lines so far that gave no request, blank ones aside, and returns the first or nil.
func (r *Reader) Skipped() (count int64, first *Skip) {
	for _, f := range r.files {
		count += f.skipped
		if first == nil {
			first = f.firstSkip
		}
	}
	return count, first
}
