package accesslog

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"extauthz/internal/testbed"
)

var samples = []string{"envoy.log", "istio.log", "istio.jsonl", "combined.log"}

func readAll(logs ...string) (entries []*Entry, r *Reader, err error) {
	var sources []Source
	for i, log := range logs {
		sources = append(sources, Source{fmt.Sprint("log", i), strings.NewReader(log)})
	}
	for r, err = NewReader(sources, []string{"user-agent", "x-api-key"}); err == nil; {
		var e *Entry
		if e, err = r.Next(); errors.Is(err, io.EOF) {
			return entries, r, nil
		}
		entries = append(entries, e)
	}
	return nil, nil, err
}

func TestLines(t *testing.T) {
	const (
		envoy    = `[2027-01-02T03:04:05.678Z] "GET /a HTTP/2" 401 - 0 2 9 - `
		istio    = `[2027-01-02T03:04:05.678Z] "GET /a HTTP/2" 401 UF,URX reset{TLS_error} - "TLS error: 1 2 alert" 0 2 9 - `
		combined = `[02/Jan/2027:11:04:05 +0800] "GET /a HTTP/1.1" 401 -`
		json     = `{"start_time":"2027-01-02T03:04:05.678Z","method":"GET",`
		ending   = `"192.0.2.1" "ua" "-" "h" "-"`
		usual    = "05.678+9 GET h /a 401 192.0.2.1 [{user-agent ua}]"
	)
	for line, want := range map[string]string{
		envoy + ending:                     usual,
		envoy + ending + ` "added" "more"`: usual,
		"\ufeff" + envoy + ending + "\r\n": usual,
		"[pod/a/istio-proxy] 2027-01-02T03:04:06Z stdout F " + envoy + ending: usual,

		envoy + `"10.0.0.1, 2001:db8::1" "a" "b {}" "id" "h" "-"`:                                `05.678+9 GET h /a 401 2001:db8::1 [{user-agent a" "b {}}]`,
		envoy + `"-" "-" "-" "h" "-"`:                                                            "05.678+9 GET h /a 401  []",
		strings.Replace(envoy, "/a", `/a"`, 1) + ending:                                          strings.Replace(usual, "/a", `/a"`, 1),
		istio + `"10.0.0.1" "ua" "id" "h" "-" outbound|80||a - 10.0.0.2:80 192.0.2.1:0 - -`:      usual,
		istio + `"-" "-" "id" "h" "-" outbound|80||a - [2001:db8::2]:80 [2001:db8::1]:5 sni all`: "05.678+9 GET h /a 401 2001:db8::1 []",

		`192.0.2.1 - - ` + combined:                                       "05.000+0 GET  /a 401 192.0.2.1 []",
		`h:80 192.0.2.1 - a b ` + combined + ` "-" "a \"b\" \x22" "::1"`:  `05.000+0 GET  /a 401 192.0.2.1 [{user-agent a "b" "}]`,
		`name.example - - ` + combined + ` "-" "-" "10.0.0.1, 192.0.2.1"`: "05.000+0 GET  /a 401 192.0.2.1 []",

		json + `"x-envoy-origin-path":"/a",":authority":"h","response_code":"401","duration":"9","x-forwarded-for":"192.0.2.1","user-agent":"ua"}`: usual,
		`envoy-1 | ` + json + `"path":"/a] \"","X_Api_Key":7,"user_agent":null,"downstream_remote_address":"192.0.2.1:1"}`:                         `05.678+0 GET  /a] " 0 192.0.2.1 [{x-api-key 7}]`,

		`[2027-01-02T03:04:05.678Z] "- - -" 0 - 0 2 9 - ` + ending:            errNotHTTP.Error(),
		`192.0.2.1 - - [02/Jan/2027:11:04:05 +0800] "\x16\x03" 400 0 "-" "-"`: errNotHTTP.Error(),
		strings.Replace(envoy, "Z", "", 1) + ending:                           errTime.Error(),
		strings.Replace(envoy, "2027", "9999", 1) + ending:                    errTime.Error(),
		envoy + `"192.0.2.1" "u`:                                              errFormat.Error(),
		`{"level":"info","msg":"ready"}`:                                      errFormat.Error(),
		envoy + ending + "\r" + envoy + ending:                                errBareCR.Error(),
		json + `"path":"/`:                                                    errNotJSON.Error(),
		strings.Repeat("x", 3*longestLine):                                    errTooLong.Error(),
	} {
		entries, _, err := readAll(line)
		got := fmt.Sprint(err)
		if err == nil {
			e := entries[0]
			got = fmt.Sprintf("%s+%d %s %s %s %d %s %v", time.UnixMilli(e.Time).UTC().Format("15:04:05.000"), e.Duration, e.Method, e.Host, e.Path, e.Status, e.Peer, e.Headers)
			got = strings.TrimPrefix(got, "03:04:")
		}
		if got != want && (err == nil || !strings.Contains(got, "log0:1: "+want)) {
			t.Errorf("%.300s\n got %s\nwant %s", line, got, want)
		}
	}
}

func linesAt(seconds ...int64) (log string) {
	for _, s := range seconds {
		log += fmt.Sprintf(`{"time":%q,"method":"GET","path":"/"}`+"\n", time.Unix(s, 0).UTC().Format(time.RFC3339))
	}
	return log
}

func TestLogsAreMergedAndPutInOrder(t *testing.T) {
	entries, r, err := readAll(linesAt(500, 450, 900), linesAt(30, 1, 200, 470)+strings.Repeat("x", longestLine+1)+"\n\n"+linesAt(901))
	if err != nil {
		t.Fatal(err)
	}
	var got []int64
	for _, e := range entries {
		got = append(got, e.Time/1000)
	}
	if want := []int64{1, 30, 200, 450, 470, 500, 900, 901}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if count, first := r.Skipped(); count != 1 || first.File != "log1" || first.Line != 5 {
		t.Errorf("skipped %d, first %v; want only log1:5", count, first)
	}
}

func TestEmptyAndTruncatedLogsAreErrors(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := io.WriteString(w, linesAt(1, 2, 3)); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	for log, want := range map[string]string{"\n": "the log is empty", packed.String()[:packed.Len()-12]: "cannot be read to its end"} {
		if _, _, err := readAll(linesAt(1), log); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range samples {
		line, _, _ := strings.Cut(testbed.ReadFile(f, "testdata/logs/"+name), "\n")
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		p := parser{headers: []string{"user-agent"}, jsonKeys: map[string]jsonKey{}}
		if e, err := p.parse(line); err == nil && (e.Method == "" || e.Time < 0 || e.Duration < 0 || (e.Peer != "") != (e.Logged&Peer != 0)) {
			t.Errorf("%q gave %+v", line, e)
		}
	})
}

// endless repeats a text.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(b []byte) (int, error) {
	n := copy(b, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

// BenchmarkRead is per line, with as many entries held back as there may be.
func BenchmarkRead(b *testing.B) {
	for _, name := range samples {
		b.Run(name, func(b *testing.B) {
			log := &endless{text: strings.Repeat(testbed.ReadFile(b, "testdata/logs/"+name), 100)}
			r, err := NewReader([]Source{{name, log}}, nil)
			if err == nil {
				_, err = r.Next() // fills the queue
			}
			for b.ReportAllocs(); err == nil && b.Loop(); {
				_, err = r.Next()
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
