package admin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"extauthz/internal/testbed"
)

// A browser is a tab of real Chromium.
type browser struct {
	t   *testing.T
	tab context.Context
}

func openBrowser(t *testing.T, address string) *browser {
	name := "chromium"
	if _, err := exec.LookPath(name); err != nil {
		name = "google-chrome"
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testbed.Program(t, "CHROMIUM", name, "run `make chromium`")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1440, 1200), chromedp.WSURLReadTimeout(2*testbed.Patience))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)

	// The browser logs each refused call, and those are under test. Any other message is a fault in the page.
	messages, faults := chromedp.Console(tab), make(chan []string)
	go func() {
		var all []string
		for m, err := range messages {
			if err == nil && m.Source != "network" && m.Type != "debug" {
				all = append(all, m.String())
			}
		}
		faults <- all
	}()
	t.Cleanup(func() {
		closeTab()
		if all := <-faults; len(all) > 0 {
			t.Errorf("the console has %q", all)
		}
	})
	b := &browser{t, tab}
	b.do(chromedp.Navigate("http://" + address))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, testbed.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) eval(format string, args ...any) string {
	b.t.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// enter types over whatever a field holds. "\r" is the Enter key.
func (b *browser) enter(selector, text string) {
	b.t.Helper()
	b.do(chromedp.Focus(chromedp.CSS(selector), chromedp.NodeVisible))
	b.eval("document.activeElement.select()")
	b.do(chromedp.KeyEvent(text))
}

// sees waits until an element shows each piece of text.
func (b *browser) sees(selector string, pieces ...string) {
	b.t.Helper()
	deadline := time.Now().Add(testbed.Patience)
	for _, piece := range pieces {
		for {
			text := b.eval("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText)", selector)
			if strings.Contains(text, piece) {
				break
			} else if time.Now().After(deadline) {
				b.t.Fatalf("%s shows %q, want %q", selector, text, piece)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// holds checks a JavaScript condition.
func (b *browser) holds(condition string) {
	b.t.Helper()
	if b.eval("%s", condition) != "true" {
		b.t.Errorf("not so: %s", condition)
	}
}
