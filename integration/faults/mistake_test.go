package faults

import (
	"syscall"
	"testing"

	"github.com/ftpclaim/ftpclaim/integration/faults/history"
	"github.com/ftpclaim/ftpclaim/integration/faults/rig"
	"github.com/ftpclaim/ftpclaim/internal/failpoint"
)

// Each story is told twice: it must pass with the real protocol, and the
// checker must catch the mistake.
func TestCheckerCatchesMistakes(t *testing.T) {
	t.Parallel()
	for mistake, story := range map[failpoint.Mistake]func(*testing.T, ...string) *rig.Feed{
		failpoint.PublishBeforeCommit: dieBeforeTheCommit,
		failpoint.UnconditionalCommit: commitLate,
	} {
		t.Run(string(mistake)+"/made", func(t *testing.T) {
			t.Parallel()
			expectOnly(t, story(t, "FTPCLAIM_MISTAKE="+string(mistake)), history.Twice)
		})
		t.Run(string(mistake)+"/not made", func(t *testing.T) {
			t.Parallel()
			story(t).Judge()
		})
	}
}

func dieBeforeTheCommit(t *testing.T, env ...string) *rig.Feed {
	f := newFeed(t, rig.Shared, longSession)
	crash(t, f.Worker("crasher"), "before-commit", env...)
	f.Consume()
	once(t, f.Worker("other"), 0)
	return f
}

// commitLate lets a commit reach ZooKeeper after another worker has delivered
// the file. A worker that knows it has lost its session sends nothing, so this
// one keeps its session, and looks dead only while it sleeps. Nothing but the
// record's version can then stop it.
func commitLate(t *testing.T, env ...string) *rig.Feed {
	f := newFeed(t, rig.Separate, longSession)
	w := f.Worker("sleeper")
	freeze(t, w, "before-commit", env...)
	member, _ := w.Member()
	if err := f.Ledger.Evict(t.Context(), member.Token); err != nil {
		t.Fatal(err)
	}
	once(t, f.Worker("other"), 0)
	if f.Consume() != 1 {
		t.Fatal("the file was not taken over")
	}
	if err := f.Ledger.Join(t.Context(), member); err != nil {
		t.Fatal(err)
	}
	w.Signal(syscall.SIGCONT)
	f.Settle()
	w.Stop()
	return f
}
