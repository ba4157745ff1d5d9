package cleanup

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ftpclaim/ftpclaim/ftpscan"
	"github.com/ftpclaim/ftpclaim/internal/names"
)

// NewScanner returns the scanner for a worker, and the absolute path of its
// archive directory, if it has one. The archive is not scanned. A worker that
// cleans sees set-aside files whatever its filters say.
func NewScanner(source *ftpscan.Source, rules ftpscan.Rules, cleans bool, archiveDir string) (*ftpscan.Scanner, ftpscan.Path, error) {
	var archive ftpscan.Path
	if archiveDir != "" {
		encoded, err := source.Encode(archiveDir)
		if err != nil {
			return nil, "", fmt.Errorf("the archive directory: %w", err)
		}
		if archive = ftpscan.Path(path.Clean(string(encoded))); !path.IsAbs(archiveDir) {
			archive = ftpscan.Path(path.Join(string(source.Dir()), string(encoded)))
		}
		if within(source.Dir(), archive) {
			return nil, "", fmt.Errorf("the archive directory %s is or holds the source directory, where archived files would be found again; name one beside or inside it", archive)
		}
		rules.SkipDirs = append(slices.Clone(rules.SkipDirs), archive)
	}
	if always := rules.Always; cleans {
		rules.Always = func(base string) bool { return IsAside(ftpscan.Path(base)) || always != nil && always(base) }
	}
	scanner, err := ftpscan.NewScanner(source, rules)
	return scanner, archive, err
}

func within(p, dir ftpscan.Path) bool {
	return strings.HasPrefix(string(p)+"/", strings.TrimSuffix(string(dir), "/")+"/")
}

func (c Cleaner) disposeOfMarker(ctx context.Context, marker ftpscan.Path, a aside) error {
	return c.tolerateGone(ctx, marker, c.dispose(ctx, marker, marker, a))
}

func (c Cleaner) dispose(ctx context.Context, p, as ftpscan.Path, a aside) error {
	if c.Archive == "" {
		return c.Source.Delete(ctx, p)
	}
	return c.archive(ctx, p, as, a)
}

// archive moves a file to where the path as belongs in the archive. A server's
// rename overwrites, so only a path's first delivery may have the plain name,
// and only if it is free. Any other gets a name that nothing else can have.
func (c Cleaner) archive(ctx context.Context, from, as ftpscan.Path, a aside) error {
	dir, base := path.Split(path.Join(string(c.Archive), strings.TrimPrefix(string(as), string(c.Source.Dir()))))
	to := ftpscan.Path(dir + base)
	if a.count != 1 || !c.isGone(ctx, to) {
		to = ftpscan.Path(dir + names.Tagged(base, "~"+a.stamp.ModTime.Time().Format("20060102T150405Z")+"-"+a.random))
	}
	err := c.Source.Rename(ctx, from, to)
	if err != nil && !errors.Is(err, ftpscan.ErrUnavailable) {
		if err = c.Source.MkdirAll(ctx, ftpscan.Path(path.Clean(dir))); err == nil {
			err = c.Source.Rename(ctx, from, to)
		}
	}
	return err
}
