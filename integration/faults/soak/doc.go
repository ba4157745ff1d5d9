// Package soak is the seeded fault run: fleets of real workers deliver a stream
// of files through a three-node ZooKeeper while faults strike at random, and
// the history is judged. docs/testing.md describes it.
package soak
