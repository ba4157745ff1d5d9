package worker

import (
	"time"

	"github.com/ftpclaim/ftpclaim/ftpscan"
)

// Status is a worker's condition at one moment.
type Status struct {
	// Connected says that the worker has joined its fleet and can reach ZooKeeper.
	Connected bool
	// Outage is why the worker is paused, or nil.
	Outage error
	// Draining says that the worker is finishing its transfers before it stops.
	Draining bool
	// StandingBy says that other workers use up [Config.FleetConnections].
	StandingBy bool
	// Stopped says that [Worker.Run] has returned.
	Stopped bool
	// Workers counts the live workers of the fleet, this one included.
	Workers int
	// LastScan and LastDelivery are zero until the first success.
	LastScan, LastDelivery time.Time
	// Transfers are the downloads in progress, oldest first.
	Transfers []Transfer

	// Done is what this worker has done since it started.
	Done Totals
	// Files describes the last listing. Every worker of a fleet sees the same
	// files, so these figures must not be added up across workers.
	Files Files
}

// Transfer is a download in progress.
type Transfer struct {
	Path           ftpscan.Path
	Size, Received int64
	Started        time.Time
}

// Totals counts a worker's own work.
type Totals struct {
	Delivered, Unchanged, Removed, Skipped, TakenOver int
	// Bytes is the size of the delivered files.
	Bytes int64
}

// Files counts the listed files by what the worker knows of them.
type Files struct {
	Listed int
	// Delivered counts the deliveries of all workers.
	Delivered int
	// Unchecked counts the files whose record the worker has yet to read.
	Unchecked int
	// Backlog counts the files that are yet to be delivered, ready or not,
	// apart from parked, skipped, stranded and refused ones.
	Backlog int
	// Oldest is the file of the backlog that the worker saw first, at OldestSince.
	Oldest      ftpscan.Path
	OldestSince time.Time
	// NotReady counts the part of the backlog that is not ready, by reason.
	NotReady map[ftpscan.Reason]int
	// Held counts the part of the backlog that some worker is busy with.
	Held                                       int
	Failed, Parked, Stranded, Skipped, Refused int
	// Uncleaned counts delivered files that could not be removed from the source.
	Uncleaned int
	// Incomplete counts the problems of the listing itself.
	Incomplete int
	// LeftOut counts the files that the rules leave out, by reason.
	LeftOut map[ftpscan.Reason]int
}

// NeedsAttention reports whether a listing or a clean-up failed, or a listed
// file is failed, parked, stranded or refused.
func (f Files) NeedsAttention() bool {
	return f.Failed+f.Parked+f.Stranded+f.Refused+f.Uncleaned+f.Incomplete > 0
}
