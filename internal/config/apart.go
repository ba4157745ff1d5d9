package config

import (
	"net"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ftpclaim/ftpclaim/internal/names"
)

// checkApart refuses two feeds that would share a destination or a ledger.
func checkApart(feeds []Feed) error {
	for i, a := range feeds {
		for _, b := range feeds[i+1:] {
			if a.Dest != "" && b.Dest != "" && realPath(a.Dest) == realPath(b.Dest) {
				return Errorf("feeds %s and %s have the same dest, %s: give each its own", a.Name, b.Name, names.Show(a.Dest))
			}
			hostsA, rootA := a.ledgerPlace()
			hostsB, rootB := b.ledgerPlace()
			sameEnsemble := slices.ContainsFunc(hostsA, func(h string) bool { return slices.Contains(hostsB, h) })
			if sameEnsemble && (strings.HasPrefix(rootA+"/", rootB+"/") || strings.HasPrefix(rootB+"/", rootA+"/")) {
				return Errorf("feeds %s and %s share a zk-root (%s and %s): give each its own, or leave zk-root out",
					a.Name, b.Name, names.Show(rootA), names.Show(rootB))
			}
		}
	}
	return nil
}

// ledgerPlace returns the feed's servers, each with a port, and its whole root.
func (f Feed) ledgerPlace() (hosts []string, root string) {
	var prefix string
	for _, server := range f.ZK {
		server, prefix, _ = strings.Cut(server, "/")
		if _, _, err := net.SplitHostPort(server); err != nil {
			server += ":2181"
		}
		hosts = append(hosts, strings.ToLower(server))
	}
	return hosts, path.Join("/", prefix, f.ZKRoot)
}

// realPath resolves as much of name as exists.
func realPath(name string) string {
	name, _ = filepath.Abs(name)
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(realPath(parent), filepath.Base(name))
	}
	return name
}
