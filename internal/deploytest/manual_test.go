package deploytest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"extauthz/internal/testbed"
)

func TestReadmeShowsTheShippedFilter(t *testing.T) {
	snippet := regexp.MustCompile("(?s)```yaml\n(- name: envoy.*?)```").FindStringSubmatch(testbed.ReadFile(t, "README.md"))[1]
	filters := regexp.MustCompile(`(?s)http_filters:\n(.*?)\n\n`).FindStringSubmatch(testbed.ReadFile(t, "envoy/envoy.yaml"))[1]
	var shown, shipped []any
	testbed.Must(t, yaml.Unmarshal([]byte(snippet), &shown))
	testbed.Must(t, yaml.Unmarshal([]byte(filters), &shipped))
	if diff := cmp.Diff(shipped[:1], shown); diff != "" {
		t.Errorf("(-shipped +shown):\n%s", diff)
	}
}

func TestManualListsEveryFlag(t *testing.T) {
	help := testbed.Start(t, testbed.Binary(t), "serve", "--help")
	help.Wait()
	page := testbed.ReadFile(t, "docs/configuration.md")
	flags := regexp.MustCompile(`(?m)^ {6}(--[a-z-]+)`).FindAllStringSubmatch(help.Output(), -1)
	for _, flag := range flags {
		if !strings.Contains(page, "`"+flag[1]+"`") {
			t.Errorf("docs/configuration.md lacks %s", flag[1])
		}
	}
	if len(flags) == 0 {
		t.Errorf("no flags in %q", help.Output())
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(testbed.Root(), "docs", "*.md"))
	testbed.Must(t, err)
	links, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`[^\w\n #-]`)
	for _, page := range append(pages, filepath.Join(testbed.Root(), "README.md")) {
		for _, link := range links.FindAllStringSubmatch(testbed.ReadFile(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" {
				slugs := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(testbed.ReadFile(t, target)), ""), " ", "-")
				if !strings.Contains(slugs, "#-"+link[2]+"\n") {
					t.Errorf("%s: %s has no heading #%s", page, link[1], link[2])
				}
			}
		}
	}
}
