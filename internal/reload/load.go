// Package reload reads rules from a file, a folder or a mounted ConfigMap, and watches them for changes.
package reload

import (
	"fmt"
	"hash/maphash"
	"io"
	"os"

	"extauthz/pkg/rules"
)

// Load reads and parses the rules at path: a file, a pipe, or a folder whose .yaml and .yml files merge.
func Load(path string) (*rules.Set, error) {
	return takeSnapshot(list(path)).parse()
}

// A snapshot is the rules files as they stood at one moment, or why they could not be read.
type snapshot struct {
	listing listing
	files   []rules.File
	err     error
}

// takeSnapshot reads what is listed. It starts again if the files change under it, as when Kubernetes
// swaps a ConfigMap and deletes the old version.
func takeSnapshot(l listing) snapshot {
	const tries = 5
	for range tries {
		files, err := l.read()
		if l.isStream() {
			return snapshot{l, files, err}
		}
		after := list(l.path).rereadable()
		if after.equal(l) {
			return snapshot{l, files, err}
		}
		l = after
	}
	return snapshot{listing: l, err: fmt.Errorf("%s: the rules keep changing while they are read", l.path)}
}

func (s snapshot) parse() (*rules.Set, error) {
	if s.err != nil {
		return nil, s.err
	}
	return rules.Parse(s.files...)
}

var seed = maphash.MakeSeed()

// digest stands for all that parse depends on. Files' times play no part.
func (s snapshot) digest() (sum uint64) {
	if s.err != nil {
		return maphash.String(seed, s.err.Error())
	}
	type link struct {
		before, data uint64
		name         string
	}
	for _, f := range s.files {
		sum = maphash.Comparable(seed, link{sum, maphash.Bytes(seed, f.Data), f.Name})
	}
	return sum
}

// read returns the listed files' contents. It never reads more than a byte past rules.MaxSize.
func (l listing) read() ([]rules.File, error) {
	if l.err != nil {
		return nil, l.err
	}
	tooLarge := fmt.Errorf("%s: the rules are larger than the limit of %d MB", l.path, rules.MaxSize>>20)
	if l.size() > rules.MaxSize {
		return nil, tooLarge
	}
	var files []rules.File
	room := int64(rules.MaxSize)
	for _, e := range l.entries {
		data, err := e.read(room + 1) // A pipe has no size, and a file may have grown.
		if err != nil {
			return nil, err
		}
		room -= int64(len(data))
		if room < 0 {
			return nil, tooLarge
		}
		files = append(files, rules.File{Name: e.name, Data: data})
	}
	return files, nil
}

func (e entry) read(limit int64) ([]byte, error) {
	f, err := os.Open(e.path)
	if err != nil {
		return nil, located(e.name, err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, limit))
	if err != nil {
		return nil, located(e.name, err)
	}
	return data, nil
}
