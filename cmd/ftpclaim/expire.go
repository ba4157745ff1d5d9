package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/ftpclaim/ftpclaim/handoff"
	"github.com/ftpclaim/ftpclaim/internal/config"
)

func init() { register(newExpireCommand) }

func newExpireCommand(a *app) *cobra.Command {
	var opts handoff.ExpireOptions
	var keep time.Duration
	cmd := &cobra.Command{
		Use:     "expire DIR --keep DURATION",
		GroupID: groupHandOff,
		Short:   "Delete old done files, by the time in their names",
		Long: `Deletes the .done files under DIR whose time, as their name gives it, ended more than --keep ago.
With --include it deletes only what matches, and then also outputs, which have no suffix.
It never deletes a failed or unfinished file, or one with no valid time in its name.`,
		Example: `  ftpclaim expire ./incoming --keep 7d
  ftpclaim expire ./sorted --keep 4w --include 'output.*' --dry-run`,
		Args: oneDir,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	config.DurationVar(flags, &keep, "keep", 0, "how much history to keep, such as 36h, 7d or 4w")
	addIncludeFlag(cmd, &opts.Include, "expire only files whose ready name matches, outputs too")
	zone := addZoneFlag(cmd)
	flags.BoolVar(&opts.DryRun, "dry-run", false, "print what would be deleted, and change nothing")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if !flags.Changed("keep") {
			return usageErrorf("say how much history to keep, as in --keep 7d")
		}
		changes, err := handoff.Expire(a.drain, args[0], time.Now().Add(-keep).In(zone.zone), opts)
		return cmp.Or(handoffError(err), a.printChanges(args[0], "expire", "expired", changes, opts.DryRun))
	}
	return cmd
}
