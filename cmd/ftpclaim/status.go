package main

import "github.com/spf13/cobra"

func init() { register(newStatusCommand) }

func newStatusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "status DIR",
		GroupID: groupOperate,
		Short:   "Show what is waiting, running, done and failed in a hand-off directory",
		Args:    oneDir,
		RunE:    func(_ *cobra.Command, args []string) error { return a.statusOfDir(args[0]) },
	}
}
