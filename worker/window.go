package worker

import (
	"sync"
	"time"
)

const (
	// lookAhead is how much work a worker may claim beyond what it can start at
	// once, to fill batches. The time that claiming takes is added, to hide it.
	lookAhead = 100 * time.Millisecond
	maxAhead  = 256
	// smallFile can be claimed ahead whatever the files before it were like.
	smallFile = 64 << 10
)

// window keeps a worker from claiming more than it is about to download.
type window struct {
	// opened rings when there may be room for more.
	opened bell

	mu          sync.Mutex
	connections int
	// inHand counts the files that are claimed and not yet downloaded.
	inHand int
	// took and size are moving averages of the recent downloads.
	took time.Duration
	size int64
	// claiming is a moving average of how long a batch of claims takes.
	claiming time.Duration
}

func newWindow(connections int) *window { return &window{connections: connections, opened: newBell()} }

func (w *window) resize(connections int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.connections = connections
	w.opened.ring()
}

// admission returns the test for the next batch of claims. A file is admitted
// if a connection is free for it, or if it is like those that just went
// quickly. The part that is claimed ahead is refilled only when half used.
func (w *window) admission() func(taken int, size int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	free, ahead, largest := w.connections-w.inHand, 0, max(4*w.size, smallFile)
	if w.took > 0 {
		ahead = min(maxAhead, int(time.Duration(w.connections)*(lookAhead+2*w.claiming)/w.took))
	}
	if free < -ahead/2 {
		ahead = 0
	}
	return func(taken int, size int64) bool { return taken < free || taken < free+ahead && size <= largest }
}

func (w *window) add() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inHand++
}

// claimTook notes how long a batch took. An outage counts as a second at most.
func (w *window) claimTook(took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.claiming += (min(took, time.Second) - w.claiming) / 4
}

// done takes a file out of the window. took is zero if it was not downloaded.
func (w *window) done(took time.Duration, size int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inHand--
	switch {
	case took == 0:
	case w.took == 0:
		w.took, w.size = took, size
	default:
		w.took += (took - w.took) / 8
		w.size += (size - w.size) / 8
	}
	w.opened.ring()
}

func (w *window) empty() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.inHand == 0
}
