package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ftpclaim/ftpclaim/internal/config"
	"github.com/ftpclaim/ftpclaim/internal/ops"
)

// mendFlags are the flags that retry and skip share.
type mendFlags struct {
	states                 []string
	force, dryRun, literal bool
}

func (m *mendFlags) add(cmd *cobra.Command, forceUsage string) {
	addStateFlag(cmd, &m.states)
	cmd.Flags().BoolVar(&m.force, "force", false, forceUsage)
	cmd.Flags().BoolVar(&m.dryRun, "dry-run", false, "print what would change, and change nothing")
	cmd.Flags().BoolVar(&m.literal, "literal", false, "take each PATH as a file's very name, never as a glob")
}

// operatorName is what records say of whoever changed them by hand.
func operatorName() string {
	name := "operator"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname()
	return name + "@" + cmp.Or(host, "unknown")
}

// mendSummary is the last line of retry and skip.
type mendSummary struct {
	Event      string `json:"event"`
	Changed    int    `json:"changed"`
	Unchanged  int    `json:"unchanged"`
	NeedsForce int    `json:"needs_force"`
	Refused    int    `json:"refused"`
	Uncertain  int    `json:"uncertain"`
	DryRun     bool   `json:"dry_run,omitempty"`
}

// mend runs a repair whose success is done. It exits 3 if it could not do what
// was asked: files that need --force count only if they were named, or were all.
func (a *app) mend(cmd *cobra.Command, paths []string, m mendFlags, repair ops.Repair, done ops.Event) error {
	if len(paths) == 0 && len(m.states) == 0 {
		return usageErrorf("say which files to %s: a PATH, a GLOB such as '/**', or --state", cmd.Name())
	}
	feed, err := a.loadFeed(cmd, config.Args{})
	if err != nil {
		return err
	}
	s, err := selectionOf(feed, paths, m.states)
	if err != nil {
		return err
	}
	s.Literal = m.literal
	return a.withLedger(cmd, feed, func(f ops.Feed) error {
		vacancy, err := f.Vacancy(a.drain)
		if err != nil {
			return err
		}
		out := a.newRows("%-11s  %-10s  %s", "RESULT", "WAS", "PATH")
		counts, namedNeedForce := map[ops.Event]int{}, false
		err = ops.Mend(a.drain, f, ops.Mending{Repair: repair, Selection: s, DryRun: m.dryRun, OnChange: func(c ops.Change) {
			counts[c.Event]++
			namedNeedForce = namedNeedForce || c.Named && c.Event == ops.NeedsForce
			// A glob passes over many delivered files; the summary counts those.
			if c.Named || c.Event != ops.NeedsForce && c.Event != ops.Unchanged {
				out.add(c, c.Event, c.Was, withNote(ops.Show(c.Path), c.Note))
			}
		}})
		if err != nil {
			return out.close(err)
		}
		if vacancy != "" {
			a.remark(vacancy)
		}
		sum := mendSummary{"summary", counts[done], counts[ops.Unchanged], counts[ops.NeedsForce], counts[ops.Refused], counts[ops.Uncertain], m.dryRun}
		out.sum(sum, sum.text(done))
		if err := out.close(nil); err != nil {
			return err
		}
		if sum.Refused+sum.Uncertain > 0 || namedNeedForce || sum.NeedsForce > 0 && sum.Changed+sum.Unchanged == 0 {
			return exitWith(exitPartial, nil)
		}
		return nil
	})
}

func (s mendSummary) text(done ops.Event) string {
	parts := []string{fmt.Sprintf("%s %s", ops.Count(s.Changed, "file"), done)}
	if s.DryRun {
		parts[0] = fmt.Sprintf("Dry run: %s would be %s", ops.Count(s.Changed, "file"), done)
	}
	force := "left without --force, which holds back later uploads of delivered files"
	if done == ops.Retried {
		force = "left without --force, which can publish them again"
	}
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	add(s.Unchanged, "unchanged")
	add(s.Refused, "refused")
	add(s.Uncertain, "uncertain")
	add(s.NeedsForce, force)
	return strings.Join(parts, "; ") + "."
}
