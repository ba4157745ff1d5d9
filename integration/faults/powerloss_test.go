package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ftpclaim/ftpclaim/integration/faults/powerloss"
	"github.com/ftpclaim/ftpclaim/integration/faults/rig"
	"github.com/ftpclaim/ftpclaim/internal/failpoint"
	"github.com/ftpclaim/ftpclaim/internal/ledger"
)

// traceOf names the one trace that the workers of a destination share.
func traceOf(w *rig.Worker) string { return "FTPCLAIM_TRACE=" + w.Dest + ".trace" }

func readTrace(t *testing.T, w *rig.Worker) string {
	t.Helper()
	trace, err := os.ReadFile(w.Dest + ".trace")
	if err != nil {
		t.Fatal(err)
	}
	return string(trace)
}

// expectSafe checks the trace, and that it would fail without the syncs of any one of needed.
func expectSafe(t *testing.T, w *rig.Worker, want powerloss.Checked, needed ...string) {
	t.Helper()
	trace := readTrace(t, w)
	if got, err := powerloss.Check(trace, w.Dest); err != nil || got != want {
		t.Fatalf("checked %+v, want %+v: %v\n%.20000s", got, want, err, trace)
	}
	for _, name := range needed {
		syncs := regexp.MustCompile(`(?m)^sync(ing|ed) ` + regexp.QuoteMeta(strconv.Quote(filepath.Join(w.Dest, name))) + "\n")
		if _, err := powerloss.Check(syncs.ReplaceAllString(trace, ""), w.Dest); err == nil {
			t.Errorf("the trace passes without the syncs of %s", name)
		}
	}
}

var subjectDirs = []string{".", "new", "new/dir"}

func TestNoRecordBeforeItsSyncs(t *testing.T) {
	t.Parallel()
	for _, conflict := range []string{"keep", "replace"} {
		t.Run(conflict, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, rig.Shared, longSession, "--on-conflict="+conflict)
			const batched = 60
			for i := range batched {
				f.Upload(fmt.Sprintf("d%d/e%d/%d.dat", i%3, i%5, i), 100, rig.Epoch)
			}
			f.Upload("large.dat", 40<<20, rig.Epoch) // it is also synced on the way
			f.Upload(strings.Repeat("long ", 45)+"name.dat", 100, rig.Epoch)
			w := f.Worker("w")
			once(t, w, 0, traceOf(w))
			f.Upload(subject, 100, rig.Epoch) // its name is taken
			once(t, w, 0, traceOf(w))
			expectSafe(t, w, powerloss.Checked{Committed: batched + 4, Delivered: batched + 4},
				append([]string{"..", ".ftpclaim", ".ftpclaim/staging"}, subjectDirs...)...)
		})
	}
}

// The worker that finishes must sync what the dead one changed.
func TestNoRecordBeforeTheSyncsOfADeadWorker(t *testing.T) {
	t.Parallel()
	for _, p := range points {
		if p.state != ledger.Committed {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, rig.Shared, longSession)
			w := f.Worker("crasher")
			crash(t, w, p.name, traceOf(w))
			once(t, f.Worker("other"), 0, traceOf(w))
			expectSafe(t, w, powerloss.Checked{Committed: 1, Delivered: 1}, subjectDirs...)
			f.Judge()
		})
	}
}

func TestNoAdoptionBeforeItsSyncs(t *testing.T) {
	t.Parallel()
	f := newFeed(t, rig.Shared, longSession)
	w := f.Worker("w")
	there := filepath.Join(w.Dest, subject)
	if err := errors.Join(os.MkdirAll(filepath.Dir(there), 0o755), os.WriteFile(there, f.Upload(subject, 100, rig.Epoch), 0o644)); err != nil {
		t.Fatal(err)
	}
	once(t, w, 0, traceOf(w))
	expectSafe(t, w, powerloss.Checked{Adopted: 1}, append([]string{subject}, subjectDirs...)...)
}

func TestTraceShowsPublishingBeforeTheCommit(t *testing.T) {
	t.Parallel()
	w := newFeed(t, rig.Shared, longSession).Worker("w")
	once(t, w, 0, traceOf(w), "FTPCLAIM_MISTAKE="+string(failpoint.PublishBeforeCommit))
	if _, err := powerloss.Check(readTrace(t, w), w.Dest); err == nil || !strings.Contains(err.Error(), "published already") {
		t.Errorf("got %v", err)
	}
}
