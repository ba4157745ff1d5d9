package powerloss

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ftpclaim/ftpclaim/internal/ledger"
)

const (
	staging = "/d/.ftpclaim/staging"
	staged  = staging + "/id.0.f.copying"
)

func op(name string, args ...string) string {
	for _, arg := range args {
		name += " " + strconv.Quote(arg)
	}
	return name + "\n"
}

func fsync(path string) string { return op("syncing", path) + op("synced", path) }

func record(r ledger.Record) string {
	r.ID = "id"
	return op("record", "/new/f", string(r.Encode()))
}

var (
	held      = record(ledger.Record{State: ledger.Held})
	committed = record(ledger.Record{State: ledger.Committed, Next: &ledger.Delivery{SHA256: "1", Name: "new/f", Staged: "id.0.f.copying"}})
	delivered = record(ledger.Record{State: ledger.Delivered, Last: &ledger.Delivery{SHA256: "1", Name: "new/f"}})
	write     = op("write", staged)
	rename    = op("rename", staged, "/d/new/f")

	delivery = []string{
		op("mkdir", staging), op("create", "/d/.ftpclaim/tmp"), fsync("/d/.ftpclaim/tmp"),
		op("rename", "/d/.ftpclaim/tmp", "/d/.ftpclaim/store.json"), fsync("/d/.ftpclaim"),
		held, op("create", staged), write, fsync(staged), fsync(staging), committed,
		op("mkdir", "/d/new"), rename, fsync("/d/new"), fsync("/d"), fsync(staging), delivered,
	}
	adoption = []string{held, fsync("/d/new/f"), fsync("/d/new"), fsync("/d"), delivered}
)

func check(steps ...string) (Checked, error) { return Check(strings.Join(steps, ""), "/d") }

func TestGoodTraces(t *testing.T) {
	for want, steps := range map[Checked][]string{
		{Committed: 1, Delivered: 1}: delivery,
		{Adopted: 1}:                 append(slices.Clone(adoption), held, delivered), // the same content again needs no sync
		{}:                           nil,
	} {
		if got, err := check(steps...); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestEverySyncIsNeeded(t *testing.T) {
	for _, steps := range [][]string{delivery, adoption} {
		for i, step := range steps {
			begin, end, _ := strings.Cut(step, "\n")
			if !strings.HasPrefix(step, "syncing") {
				continue
			}
			before, after := strings.Join(steps[:i], ""), strings.Join(steps[i+1:], "")
			for how, trace := range map[string]string{
				"missing":         before + after,
				"ends too late":   before + begin + "\n" + after + end,
				"begins too soon": begin + "\n" + before + end + after,
			} {
				if _, err := check(trace); err == nil || !strings.Contains(err.Error(), "is not synced") {
					t.Errorf("step %d, %s, %s: got %v", i, begin, how, err)
				}
			}
		}
	}
}

func TestBadTraces(t *testing.T) {
	good := strings.Join(delivery, "")
	for want, trace := range map[string]string{
		"the content of":    strings.Replace(good, committed, write+committed, 1),
		"published already": strings.Replace(good, committed, rename+committed, 1),
		"never renamed":     strings.Replace(good, rename, "", 1),
		"never created":     held + committed,
		"never began":       op("synced", "/d"),
		"cannot read":       op("truncate", staged),
	} {
		if _, err := check(trace); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
