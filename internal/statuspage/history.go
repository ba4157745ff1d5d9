package statuspage

import (
	"slices"
	"sync"
	"time"

	"github.com/ftpclaim/ftpclaim/worker"
)

const (
	// kept is how many deliveries and failures the page shows.
	kept = 8
	// The chart has this many bars, of step each.
	bars = 60
	step = 5 * time.Second
)

// history is what a worker did lately, in a fixed amount of memory.
type history struct {
	mu                   sync.Mutex
	deliveries, failures []worker.Event // newest first
	slots                [bars]slot
}

// slot is the deliveries of one step of time.
type slot struct {
	number int64 // steps since 1970
	bytes  float64
	files  int
}

func slotNumber(t time.Time) int64 { return t.UnixNano() / int64(step) }

func slotStart(number int64) time.Time { return time.Unix(0, number*int64(step)) }

func (h *history) add(e worker.Event) {
	failure := e.Err != nil && e.Kind != worker.EventScanned // its problems have events of their own
	if !failure && e.Kind != worker.EventDelivered {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if failure {
		// One file that fails again and again must not push out the others.
		h.failures = prepend(slices.DeleteFunc(h.failures, func(old worker.Event) bool { return old.Path == e.Path }), e)
		return
	}
	h.deliveries = prepend(h.deliveries, e)
	h.spread(e)
}

func prepend(events []worker.Event, e worker.Event) []worker.Event {
	return slices.Insert(events[:min(len(events), kept-1)], 0, e)
}

// spread shares a file's bytes among the steps in which it was downloaded.
func (h *history) spread(e worker.Event) {
	last, took := slotNumber(e.Time), max(e.Took, time.Nanosecond)
	began := e.Time.Add(-took)
	for number := max(slotNumber(began), last-bars+1, 0); number <= last; number++ {
		s := &h.slots[number%bars]
		if s.number != number {
			*s = slot{number: number}
		}
		from, to := max(slotStart(number).Sub(began), 0), min(slotStart(number+1).Sub(began), took)
		s.bytes += float64(e.Size) * float64(to-from) / float64(took)
		if number == last {
			s.files++
		}
	}
}

// read returns copies; the slots are those up to now, oldest first.
func (h *history) read(now time.Time) (deliveries, failures []worker.Event, slots []slot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for number := max(slotNumber(now)-bars+1, 0); number <= slotNumber(now); number++ {
		s := h.slots[number%bars]
		if s.number != number {
			s = slot{number: number}
		}
		slots = append(slots, s)
	}
	return slices.Clone(h.deliveries), slices.Clone(h.failures), slots
}
