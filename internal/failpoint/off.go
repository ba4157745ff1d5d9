//go:build !failpoints

package failpoint

import "github.com/ftpclaim/ftpclaim/internal/durable"

// Hit marks a boundary between two steps.
func Hit(string) {}

// Makes reports whether the process should make a mistake.
func Makes(Mistake) bool { return false }

// Trace notes an operation.
func Trace(string, ...string) {}

// FS returns the file system that the process should use.
func FS() durable.FS { return durable.OS{} }
