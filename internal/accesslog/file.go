package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"extauthz/internal/terminal"
)

// longestLine is four times the headers that Envoy accepts by default.
const longestLine = 256 << 10

// A Source is one log, plain or gzipped.
type Source struct {
	Name string
	io.Reader
}

// A Skip is a line that gave no request.
type Skip struct {
	File   string `json:"file"`
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	// Text is the start of the line, made printable.
	Text string `json:"text"`
}

func (s *Skip) String() string { return fmt.Sprintf("%s:%d: %s: %s", s.File, s.Line, s.Reason, s.Text) }

// A file is a source being read.
type file struct {
	name  string
	lines *bufio.Reader
	line  int64
	// head is the entry read last, or nil at the end.
	head      *Entry
	skipped   int64
	firstSkip *Skip
}

// open reads up to the first entry, which there must be.
func open(source Source, p *parser) (*file, error) {
	raw := bufio.NewReaderSize(source.Reader, 64<<10)
	var plain io.Reader = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" { // a failure shows at the next read
		var err error
		if plain, err = gzip.NewReader(raw); err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
	}
	plain = transform.NewReader(plain, unicode.BOMOverride(transform.Nop))
	f := &file{name: source.Name, lines: bufio.NewReaderSize(plain, longestLine)}
	switch err := f.advance(p); {
	case err != nil:
		return nil, err
	case f.head != nil:
		return f, nil
	case f.firstSkip == nil:
		return nil, fmt.Errorf("%s: no readable line: the log is empty", f.name)
	}
	return nil, fmt.Errorf("%s: no readable line; give a log in Envoy's or Istio's default format, text or JSON, "+
		"or in the combined log format, with one request to a line\n%v", f.name, f.firstSkip)
}

// advance sets head to the next entry.
func (f *file) advance(p *parser) error {
	f.head = nil
	for f.head == nil {
		line, err := f.readLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s:%d: the log cannot be read to its end: %w", f.name, f.line, err)
		}
		if f.head, err = p.parse(string(line)); err != nil {
			f.skip(line, err)
		}
	}
	return nil
}

// readLine returns the next line that is neither blank nor too long. The last needs no line break.
func (f *file) readLine() ([]byte, error) {
	for {
		f.line++
		line, err := f.lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			f.skip(line, errTooLong)
			line = nil
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = f.lines.ReadSlice('\n')
		}
		line = bytes.TrimSpace(line)
		if len(line) > 0 && errors.Is(err, io.EOF) {
			return line, nil
		}
		if len(line) > 0 || err != nil {
			return line, err
		}
	}
}

func (f *file) skip(line []byte, why error) {
	f.skipped++
	if f.firstSkip == nil {
		f.firstSkip = &Skip{f.name, f.line, why.Error(), terminal.Safe(string(line))}
	}
}
