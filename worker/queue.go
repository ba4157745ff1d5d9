package worker

import (
	"cmp"
	"container/heap"
	"hash/crc32"

	"github.com/ftpclaim/ftpclaim/ftpscan"
	"github.com/ftpclaim/ftpclaim/internal/ledger"
)

// ticket is a ready file's place in the queue. A backlog can be long, so it
// holds no more than a claim needs.
type ticket struct {
	item *item
	file ftpscan.File
	// entry is nil for a file with no record.
	entry *ledger.Entry
	hash  uint32
}

// queue orders the ready files. The workers of a fleet split the files among
// them by a hash of the path. Each takes its own part first, and then helps the
// worker after it, so that they seldom want the same file.
type queue struct {
	heapOf[*ticket]
	order      Order
	rank, size uint32
}

func (q *queue) init(order Order) {
	q.order, q.size = order, 1
	q.less = func(a, b *ticket) bool {
		if c := cmp.Or(cmp.Compare(a.item.priority, b.item.priority), cmp.Compare(q.distance(a), q.distance(b))); c != 0 {
			return c < 0
		}
		return q.compare(a.item, b.item) < 0
	}
}

// distance is zero for a file in this worker's own part.
func (q *queue) distance(t *ticket) uint32 { return (t.hash%q.size + q.size - q.rank) % q.size }

func (q *queue) compare(a, b *item) int {
	c := cmp.Compare(a.priority, b.priority)
	x, y := &a.listed, &b.listed
	if c == 0 {
		switch q.order {
		case OrderOldest:
			c = x.Stamp.ModTime.Compare(y.Stamp.ModTime)
		case OrderNewest:
			c = y.Stamp.ModTime.Compare(x.Stamp.ModTime)
		case OrderSmallest:
			c = cmp.Compare(x.Stamp.Size, y.Stamp.Size)
		case OrderName:
		}
	}
	if c != 0 {
		return c
	}
	return cmp.Compare(x.Path, y.Path)
}

// partOf spreads names that differ in one digit evenly over any number of parts.
func partOf(p ftpscan.Path) uint32 {
	return uint32(uint64(crc32.ChecksumIEEE([]byte(p))) * 0x9e3779b97f4a7c15 >> 32)
}

// split tells the queue this worker's place in the fleet.
func (t *table) split(rank, size int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.rank, t.queue.size = uint32(rank), uint32(size)
	heap.Init(&t.queue)
}

// enqueue ends jobs whose files are ready to be claimed.
func (t *table) enqueue(jobs []*job) {
	var overtaken []*job
	t.mu.Lock()
	for _, j := range jobs {
		it := j.item
		if it.again || it.listedIn == 0 {
			overtaken = append(overtaken, j)
			continue
		}
		t.move(it, queued)
		it.view, it.wait = viewWaiting, ""
		it.ticket = &ticket{item: it, file: j.file, hash: partOf(j.path())}
		if j.entry.Exists() {
			it.ticket.entry = new(j.entry)
		}
		t.queue.push(it.ticket)
	}
	t.mu.Unlock()
	for _, j := range overtaken {
		t.rest(j, outcome{view: viewWaiting})
	}
}

// dequeue starts jobs on the first files of the queue, for as long as admit,
// which sees how many there are so far and the next one's size, agrees.
func (t *table) dequeue(admit func(taken int, size int64) bool) []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	var jobs []*job
	for t.queue.Len() > 0 {
		first := t.queue.values[0]
		if first.item.ticket != first {
			t.queue.pop()
			continue
		}
		if !admit(len(jobs), first.item.listed.Stamp.Size) {
			break
		}
		t.queue.pop()
		j := t.start(first.item)
		if j.file = first.file; first.entry != nil {
			j.entry = *first.entry
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// queueLength counts the files that are ready and wait for a connection.
func (t *table) queueLength() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.in[queued]
}

// unclaimed returns the files of the backlog that had no record when last looked at.
func (t *table) unclaimed() []ledger.Path {
	t.mu.Lock()
	defer t.mu.Unlock()
	var paths []ledger.Path
	for _, waiting := range t.queue.values {
		if waiting.item.ticket == waiting && waiting.entry == nil {
			paths = append(paths, ledger.Path(waiting.item.listed.Path))
		}
	}
	return paths
}

// heapOf is container/heap over a slice of T.
type heapOf[T comparable] struct {
	values []T
	less   func(a, b T) bool
}

func (h *heapOf[T]) push(v T) {
	h.values = append(h.values, v)
	heap.Fix(h, len(h.values)-1)
}

func (h *heapOf[T]) pop() { heap.Pop(h) }

func (h *heapOf[T]) Len() int           { return len(h.values) }
func (h *heapOf[T]) Less(i, j int) bool { return h.less(h.values[i], h.values[j]) }
func (h *heapOf[T]) Swap(i, j int)      { h.values[i], h.values[j] = h.values[j], h.values[i] }
func (h *heapOf[T]) Push(v any)         { h.values = append(h.values, v.(T)) }

// Pop returns nothing: callers read values[0] before they pop.
func (h *heapOf[T]) Pop() any {
	last := len(h.values) - 1
	clear(h.values[last:])
	if h.values = h.values[:last]; last == 0 {
		h.values = nil
	}
	return nil
}
