package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBody leaves room to explain a request with a body of several megabytes.
const maxBody = 8 << 20

// An Error is the API's answer when it refuses or fails.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

func failf(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// writeError takes an error without a status of its own to be the store's.
func writeError(w http.ResponseWriter, err error) {
	e, hasStatus := errors.AsType[*Error](err)
	if !hasStatus {
		e = &Error{Status: http.StatusServiceUnavailable, Message: err.Error()}
	}
	writeJSON(w, e.Status, e)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

// post makes a handler of a function from one JSON object to another.
func post[In, Out any](f func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := readJSON(http.MaxBytesReader(w, r.Body, maxBody), &in); err != nil {
			writeError(w, err)
			return
		}
		out, err := f(r, in)
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, http.StatusOK, out)
	}
}

func readJSON(body io.Reader, value any) error {
	decoder := json.NewDecoder(transform.NewReader(body, unicode.BOMOverride(transform.Nop)))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(value)
	if err == nil && decoder.More() {
		err = errors.New("more follows the object")
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return failf(http.StatusRequestEntityTooLarge, "the body is over %d MiB", maxBody>>20)
	} else if err != nil {
		return failf(http.StatusBadRequest, "the body is not the JSON object that this call takes: %v", err)
	}
	return nil
}
