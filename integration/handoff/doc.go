// Package handoff tests the hand-off commands as real processes: killed at each
// step, beside mv and procmail's lockfile, and against real servers.
package handoff
