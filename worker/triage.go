package worker

import (
	"context"
	"slices"
	"time"

	"github.com/ftpclaim/ftpclaim/internal/ledger"
)

// triageLoop sorts stirred files into those that may need work and those that
// were most likely delivered long ago, so that after a restart a new file does
// not wait until every old record has been read.
func (s *shift) triageLoop(ctx context.Context) {
	for ctx.Err() == nil {
		items, paths, next := s.table.takeStirred()
		if len(items) == 0 {
			await(ctx, next, s.table.work[stirred])
			continue
		}
		var recorded []bool
		if len(items) > maxBatch {
			// After an error every file is urgent, and examining it meets the error again.
			if found, err := s.ledger.Recorded(ctx, paths); err == nil {
				recorded = found
			}
		}
		s.table.triage(items, recorded)
	}
}

// takeStirred returns the files that are stirred or due, and how soon the next one is due.
func (t *table) takeStirred() ([]*item, []ledger.Path, time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, next := t.since(time.Now()), forever
	for t.dues.Len() > 0 {
		first := t.dues.values[0]
		if first.item.due == first.at && first.at > now {
			next = first.at - now
			break
		}
		if t.dues.pop(); first.item.due == first.at {
			t.move(first.item, stirred)
		}
	}
	items := slices.DeleteFunc(t.lists[stirred], func(it *item) bool { return it.phase != stirred })
	t.lists[stirred] = nil
	paths := make([]ledger.Path, len(items))
	for i, it := range items {
		paths[i] = ledger.Path(it.listed.Path)
	}
	return items, paths, next
}

// triage passes stirred files on to be examined. recorded may be nil.
func (t *table) triage(items []*item, recorded []bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var first []*item
	for i, it := range items {
		switch {
		case it.phase != stirred:
		case recorded != nil && recorded[i] && (it.view == viewUnchecked || it.view == viewDelivered):
			t.move(it, background)
		default:
			if recorded != nil && !recorded[i] {
				it.unrecorded, it.view = true, viewWaiting
			}
			first = append(first, it)
		}
	}
	// The first files examined are the first claimed. These go ahead of what
	// still waits, unless that is of a higher priority.
	waiting := slices.DeleteFunc(t.lists[urgent], func(it *item) bool { return it.phase != urgent })
	t.lists[urgent] = nil
	slices.SortFunc(first, t.queue.compare)
	for _, it := range first {
		t.move(it, urgent)
	}
	if len(first) > 0 && len(waiting) > 0 && first[0].priority < waiting[0].priority {
		t.lists[urgent] = append(t.lists[urgent], waiting...)
	} else {
		t.lists[urgent] = append(waiting, t.lists[urgent]...)
	}
}

// take starts jobs on the next files that wait in an examining phase.
func (t *table) take(from phase) []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	var jobs []*job
	list := t.lists[from]
	for ; len(list) > 0 && len(jobs) < maxBatch; list = list[1:] {
		if list[0].phase == from {
			jobs = append(jobs, t.start(list[0]))
		}
	}
	if len(list) == 0 {
		list = nil
	}
	t.lists[from] = list
	return jobs
}
