package ruletest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"extauthz/internal/testbed"
)

const someRules = `
rules:
  - {name: once, match: {path: /}, key: header.k, limit: 1/minute}
  - {name: typed, match: {body.n: "0044", jwt.sub: "+234", jwt.admin: "true"}, limit: 0/s}
  - {name: envoy, match: {principal: p, context.c: 1, metadata.ns/f: v}, limit: 0/s}
`

func load(t *testing.T, text string) (*File, error) {
	t.Helper()
	path := testbed.WriteFile(t, "test.yaml", text)
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "rules.yaml"), []byte(someRules), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

// withSteps puts the first step on line 5.
func withSteps(steps ...string) string {
	return "rules: rules.yaml\ntests:\n- name: t\n  steps:\n  - " + strings.Join(steps, "\n  - ") + "\n"
}

func failuresOf(t *testing.T, f *File, err error) []*Failure {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	failures, err := f.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return failures
}

func TestEveryExamplePassesItsTests(t *testing.T) {
	folders, _ := filepath.Glob(testbed.Root() + "/testdata/examples/*")
	if len(folders) == 0 {
		t.Fatal("no examples")
	}
	for _, folder := range folders {
		f, err := Load(folder + "/test.yaml")
		for _, failure := range failuresOf(t, f, err) {
			t.Error(failure)
		}
	}
}

func TestEachExpectationCanHoldAndFail(t *testing.T) {
	for holds, fails := range map[string]string{
		"deny":                             "allow",
		"{status: 429}":                    "{status: 200}",
		"{rule: ONCE}":                     "{rule: typed}",
		"{retry_after: 60}":                "{retry_after: 0}",
		"{retryAfter: ' 60 '}":             "{Retry After: 59}",
		"{rule: ' once '}":                 "' Allow '",
		"{Retry-After: 1m}":                `{rule: ""}`,
		"{headers: {Retry-After: 60}}":     `{headers: {retry-after: ""}}`,
		`{headers: {other: ""}}`:           "{headers: {other: 1}}",
		"{body: Quota exceeded}":           "{body: Try later}",
		"{status: 429, retry_after: '60'}": `{status: 429, body: ""}`,
	} {
		f, err := load(t, withSteps("send: {url: /}", "{send: {url: /}, expect: "+holds+"}", "{send: {url: /}, expect: "+fails+"}"))
		if failures := failuresOf(t, f, err); len(failures) != 1 || failures[0].Line != 7 {
			t.Errorf("%s should hold and %s fail; got %v", holds, fails, failures)
		}
	}
}

func TestFilesAreReadAsTypedHoweverSaved(t *testing.T) {
	text := "x-typed: &typed {url: /t, body: {n: 0044}, jwt: {sub: +234, admin: true}}\n" + withSteps(
		"{send: *typed, expect: {rule: typed}}",
		"{send: {<<: *typed, body: {n: 44}}, expect: allow}",
		"{send: {url: /e, principal: p, context: {c: 1}, metadata: {ns: {f: v}}}, expect: {rule: envoy}}",
		"{send: {url: /, headers: {k: [007, b]}}, expect: allow}",
		"{send: {url: /, headers: {K: 7}}, expect: allow}",
		"{send: {url: /, headers: {k: b}}, expect: deny}")
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		f, err := load(t, saved)
		for _, failure := range failuresOf(t, f, err) {
			t.Error(failure)
		}
	}
}

func TestAnAnchoredListOfStepsJoinsOthers(t *testing.T) {
	f, err := load(t, "x-spend: &spend [{send: {url: /}}, {wait: 20s}]\n"+withSteps("*spend", "{send: {url: /}, expect: {retry_after: 40}}"))
	for _, failure := range failuresOf(t, f, err) {
		t.Error(failure)
	}
}

func TestAMistakeIsReportedOnceWithItsPlace(t *testing.T) {
	const fine = "{send: {url: /}, expect: allow}"
	for text, want := range map[string]string{
		"":                               "1:1: the file is empty; write `rules: rules.yaml`",
		"rules: rules.yaml":              "1:1: the file has no `tests`",
		"rules: rules.yaml\ntests: []":   "2:8: `tests` is an empty list",
		"rules: rules.yaml\ntests:":      "2:1: `tests` is empty",
		"rules: rules.yaml\n\ttests: []": "2:1: not valid YAML",
		"Rules: []":                      "1:1: this looks like a rules file",
		"rule: rules.yaml\ntests: [{name: t, steps: [" + fine + "]}]": "1:1: unknown field `rule`; did you mean `rules`?",

		strings.Replace(withSteps(fine), "rules.yaml", "gone.yaml", 1): "1:8: ",
		withSteps(fine) + "  start: 2027-01-31 23:59":                  "6:10: `start` is",

		withSteps("send: {url: /}"):                                   "3:3: this test expects nothing",
		withSteps("{sned: {url: /}, expect: allow}"):                  "5:6: unknown field `sned`; did you mean `send`?",
		withSteps("{send: {url: /}, expect: allow, expect: deny}"):    "5:37: `expect` is already set on line 5; keep one, or start the next item with a dash",
		withSteps("{send: {url: /}, expect: ok}"):                     "5:30: `expect` is `ok`",
		withSteps("{send: {url: /}, expect: {}}"):                     "5:30: `expect` needs fields",
		withSteps("{send: {url: /}, expect: {rule: onec}}"):           "5:37: there is no rule `onec`; did you mean `once`?",
		withSteps("{send: {url: /}, expect: {retry_after: 1500ms}}"):  "5:44: `retry_after` is",
		withSteps(fine, "{send: {url: /}, times: 0}"):                 "6:29: `times` is `0`",
		withSteps(fine, "{send: {url: /}, times: 1000001}"):           "6:29: `times` is",
		withSteps(fine, "{send: {url: /}, wait: 1s}"):                 "6:22: `wait` is a step of its own",
		withSteps(fine, "wait: 60"):                                   "6:11: ",
		withSteps(fine, "expect: deny"):                               "6:5: this step has no `send`",
		withSteps(fine, "send: {method: GET}"):                        "6:11: `send` has no `url`",
		withSteps(fine, "send: &a {url: /, ip: 1.2.3}", "send: *a"):   `6:27: "1.2.3" is not an address`,
		withSteps(fine, `send: {url: /, headers: {a: 1, b: "x\ny"}}`): `6:39: "b: x\ny" is not a header`,
		withSteps(fine, "send: {url: /, jwt: token}"):                 "6:25: `jwt` needs",
		withSteps(fine, "{send: {url: /}, respond: {status: 4xx}}"):   "6:40: `status` is `4xx`",

		withSteps(fine, "{send: {url: /}, ip: 192.0.2.1}"):         "6:22: unknown field `ip`; it belongs to `send`",
		withSteps(fine, "{send: {url: /}, expect: {rules: once}}"): "6:31: unknown field `rules`; did you mean `rule`?",
		withSteps(fine, "send: {url: “/”}"):                        "6:17: `“/”` is in curly quotes",
		withSteps(fine, "send: {url: /, jwt: {plan: “pro”}}"):      "6:32: `“pro”` is in curly quotes",
		withSteps(fine, "send: {url: /, headers: {k: null}}"):      "6:33: `null` means no value",
		withSteps(fine, "send: {url: /, headers: {k: }}"):          "6:30: `k` is empty; give it a value, or write `\"\"`",
		withSteps(fine, ""): "6:4: an item of `steps` is empty",

		withSteps(fine, "&a {send: {url: /}, times: 1000000}"+strings.Repeat("\n  - *a", 20)): "6:5: the file sends more than",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "test.yaml:"+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}
