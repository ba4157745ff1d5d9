package main

import (
	"io"

	"github.com/spf13/cobra"
)

func init() { register(newCompletionCommand) }

func newCompletionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script",
		Example: `  source <(ftpclaim completion bash)
  ftpclaim completion zsh > "${fpath[1]}/_ftpclaim"
  ftpclaim completion fish > ~/.config/fish/completions/ftpclaim.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			return writeCompletion(cmd.Root(), args[0], a.stdout)
		},
	}
}

func writeCompletion(root *cobra.Command, shell string, w io.Writer) error {
	switch shell {
	case "zsh":
		return root.GenZshCompletion(w)
	case "fish":
		return root.GenFishCompletion(w, true)
	default:
		return root.GenBashCompletionV2(w, true)
	}
}
