package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func init() { register(newVersionCommand) }

// version is set by the linker for a release: -X main.version=v1.2.3.
var version string

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildInfo() versionInfo {
	var module string
	if build, ok := debug.ReadBuildInfo(); ok {
		module = build.Main.Version
	}
	return versionInfo{cmp.Or(version, module, "(devel)"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  ftpclaim version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := buildInfo()
			if a.json {
				return a.lines.Write(info)
			}
			_, err := fmt.Fprintf(a.stdout, "ftpclaim %s (%s, %s)\n", info.Version, info.Go, info.Platform)
			return err
		},
	}
}
