package ledger

import (
	"context"
	"path"

	"golang.org/x/sync/errgroup"
)

// fewPaths is how many reads cost about as much as listing a large directory node.
const fewPaths = 256

// Recorded says for each path whether it may have a record. For many paths it
// asks once per directory, not once per file.
func (l *Ledger) Recorded(ctx context.Context, paths []Path) ([]bool, error) {
	recorded := make([]bool, len(paths))
	if len(paths) <= fewPaths {
		for i, read := range l.Read(ctx, paths) {
			if read.Err != nil {
				return nil, read.Err
			}
			recorded[i] = read.Exists()
		}
		return recorded, nil
	}

	byDir := map[string][]int{}
	for i, p := range paths {
		dir, _ := path.Split(string(p))
		byDir[dir] = append(byDir[dir], i)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(64)
	for dir, members := range byDir {
		group.Go(func() error {
			children, err := l.Children(ctx, Path(path.Clean(dir)))
			present := make(map[string]struct{}, len(children))
			for _, name := range children {
				present[name] = struct{}{}
			}
			for _, i := range members {
				_, recorded[i] = present[string(paths[i][len(dir):])]
			}
			return err
		})
	}
	return recorded, group.Wait()
}
