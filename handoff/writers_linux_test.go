package handoff

import (
	"errors"
	"os"
	"testing"
)

func TestAFileThatIsCopiedInPlaceWaitsUntilItIsClosed(t *testing.T) {
	f := newFolder(t)
	copying, err := os.Create(f.path("a.dat"))
	f.must(err)
	if j := f.once(succeed, ProcessOptions{}, Summary{}); j.paths(EventWaiting) != "a.dat" {
		t.Errorf("events: %v", j.events)
	}
	f.put("b.dat", "")
	f.serve(succeed, ProcessOptions{Interval: never})
	f.await("b.dat.done")
	f.must(copying.Close())
	f.await("a.dat.done")
}

func TestGenerateRespectsAScriptWhileItWrites(t *testing.T) {
	f := newFolder(t)
	script, err := os.Create(f.path("a.dat.generating"))
	f.must(err)
	if err := Generate(t.Context(), f.path("a.dat"), succeed); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v", err)
	}
	f.expect("a.dat.generating")
	f.must(script.Close())
	f.must(Generate(t.Context(), f.path("a.dat"), succeed))
	f.expect("a.dat")
}
