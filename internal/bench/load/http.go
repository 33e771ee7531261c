package load

import (
	"bufio"
	"bytes"
	"net"
	"strconv"
)

// driveHTTP sends one request at a time. 200 is allowed, 429 is denied, and anything else failed.
func driveHTTP(w *worker, conn net.Conn) error {
	in := bufio.NewReader(conn)
	for p, ok := w.next(); ok; p, ok = w.next() {
		if _, err := conn.Write(w.message); err != nil {
			return err
		}
		status, err := readMessage(in)
		if err != nil {
			return err
		}
		if status == "200" || status == "429" {
			w.settle(p, status == "200")
		}
	}
	return nil
}

// Upstream is the cheapest application that Envoy can proxy to: it answers every HTTP/1.1 request
// with 200. It returns when l is closed.
func Upstream(l net.Listener) {
	answer := []byte("HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: 3\r\n\r\nok\n")
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = conn.Close() }()
			for in, err := bufio.NewReader(conn), error(nil); err == nil; {
				if _, err = readMessage(in); err == nil {
					_, err = conn.Write(answer)
				}
			}
		}()
	}
}

// readMessage skips a request or a response, and returns the latter's status. It knows just what
// Envoy writes here: no chunks.
func readMessage(in *bufio.Reader) (status string, err error) {
	const lengthName = "content-length: "
	line, err := in.ReadSlice('\n')
	if rest, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 ")); ok && len(rest) >= 3 {
		status = string(rest[:3])
	}
	length := 0
	for err == nil && len(line) > len("\r\n") {
		line, err = in.ReadSlice('\n')
		if len(line) > len(lengthName) && bytes.EqualFold(line[:len(lengthName)], []byte(lengthName)) {
			length, err = strconv.Atoi(string(bytes.TrimSpace(line[len(lengthName):])))
		}
	}
	if err == nil {
		_, err = in.Discard(length)
	}
	return status, err
}
