package worker

import (
	"context"
	"time"

	"github.com/ftpclaim/ftpclaim/internal/failpoint"
	"github.com/ftpclaim/ftpclaim/internal/ledger"
	"github.com/ftpclaim/ftpclaim/internal/store"
)

const (
	// linger is how long a batch waits for downloads that are under way. Each
	// batch costs two writes to ZooKeeper and two flushes of the disk's journal.
	linger = 25 * time.Millisecond
	// backlogLinger takes its place while more than a batch of files is queued.
	backlogLinger = 200 * time.Millisecond
)

func (s *shift) commitLoop(ctx context.Context) {
	each(ctx, s.downloaded, func(first *job) {
		s.publish(ctx, s.commit(ctx, s.gather(first)))
	})
}

func (s *shift) gather(first *job) []*job {
	batch := []*job{first}
	wait := linger
	if s.table.queueLength() > maxBatch {
		wait = backlogLinger
	}
	deadline := time.NewTimer(wait)
	defer deadline.Stop()
	for len(batch) < maxBatch && (len(s.downloaded) > 0 || !s.window.empty()) {
		select {
		case j := <-s.downloaded:
			batch = append(batch, j)
		case <-deadline.C:
			for len(batch) < maxBatch && len(s.downloaded) > 0 {
				batch = append(batch, <-s.downloaded)
			}
			return batch
		}
	}
	return batch
}

// commit makes staged files durable and then writes the batch's records (rule
// 3). It returns the jobs whose files are committed.
func (s *shift) commit(ctx context.Context, batch []*job) (committed []*job) {
	s.secure(ctx, batch)
	var writing []*job
	for _, j := range batch {
		switch {
		case j.staged != nil:
			j.entry.Record = j.entry.Record.Commit(j.delivery, time.Now())
			s.makeMistakes(j)
			fallthrough
		case j.conclusion != nil:
			writing = append(writing, j)
		default:
			committed = append(committed, j)
		}
	}
	if len(writing) == 0 {
		return committed
	}

	failpoint.Hit("before-commit")
	errs := s.writeAll(ctx, writing)
	failpoint.Hit("after-commit")
	for i, j := range writing {
		switch {
		case errs[i] != nil:
			// The staged file stays: only the record can say whether it was committed.
			s.unsure(ctx, j, errs[i])
			s.sweepSoon.ring()
		case j.conclusion != nil:
			s.monitor.emit(j.conclusion.event)
			s.conclude(ctx, j, j.conclusion.outcome)
		default:
			committed = append(committed, j)
		}
	}
	return committed
}

// secure chooses the names of a batch's staged files, and syncs them. A job
// for which that fails is concluded.
func (s *shift) secure(ctx context.Context, batch []*job) {
	var files []*store.Staged
	chooser := s.store.NewChooser()
	for _, j := range batch {
		if j.staged == nil {
			continue
		}
		name, err := chooser.Choose(store.Name(j.delivery.Name), j.delivery.Replace)
		if err != nil {
			s.discard(j)
			s.abandon(ctx, j, diskError{err})
			continue
		}
		j.delivery.Name = ledger.Text(name)
		files = append(files, j.staged)
	}
	if len(files) == 0 {
		return
	}
	// Once the shift is over no commit will be sent, so nothing need be kept.
	err := ctx.Err()
	if err == nil {
		err = s.store.Secure(files)
	}
	for _, j := range batch {
		if err != nil && j.staged != nil {
			s.discard(j)
			s.abandon(ctx, j, diskError{err})
		}
	}
}

// makeMistakes does nothing except in a build for testing the fault checker.
func (s *shift) makeMistakes(j *job) {
	if failpoint.Makes(failpoint.PublishBeforeCommit) {
		s.store.Publish([]store.Move{moveOf(j)})
	}
	if failpoint.Makes(failpoint.UnconditionalCommit) {
		j.entry = j.entry.Unfenced()
	}
}

func moveOf(j *job) store.Move {
	next := j.entry.Record.Next
	return store.Move{Staged: store.StagedName(next.Staged), Name: store.Name(next.Name), Replace: next.Replace}
}

// publish renames committed files and records them as delivered (rules 4, 5 and 7).
func (s *shift) publish(ctx context.Context, jobs []*job) {
	if len(jobs) == 0 || ctx.Err() != nil {
		return
	}
	moves := make([]store.Move, len(jobs))
	for i, j := range jobs {
		moves[i] = moveOf(j)
	}
	trail := s.store.LeaveTrail(pathsOf[string](jobs))
	trailNeeded := false
	var published []*job
	var renamed, inherited []bool
	for i, moved := range s.store.Publish(moves) {
		j := jobs[i]
		if moved.Err != nil {
			staged, _ := s.store.Has(moves[i].Staged)
			trailNeeded = trailNeeded || !staged
			s.unpublished(j, moved.Err)
			continue
		}
		r := j.entry.Record
		done := *r.Next
		done.Name = ledger.Text(moved.Name)
		j.entry.Record = r.Deliver(done, s.actor, time.Now())
		published, renamed, inherited = append(published, j), append(renamed, moved.Renamed), append(inherited, r.Owner != s.self.Token)
	}
	failpoint.Hit("after-publish")
	errs := s.writeAll(ctx, published)
	failpoint.Hit("after-record")

	for i, j := range published {
		// Whoever renames a file reports it. If that worker died first, whoever records it does.
		if renamed[i] || inherited[i] && errs[i] == nil {
			s.monitor.emit(deliveryEvent(EventDelivered, j))
		}
		if errs[i] != nil {
			trailNeeded = true
			s.unsure(ctx, j, errs[i])
			continue
		}
		// A file that was only finished here may have a newer version by now.
		s.conclude(ctx, j, outcome{view: viewDelivered, now: j.staged == nil})
	}
	if !trailNeeded {
		s.store.DropTrail(trail)
	}
}

// unpublished leaves a file committed, to be published later.
func (s *shift) unpublished(j *job, err error) {
	if !store.Outage(err) {
		s.refuse(j, CauseName, err)
		return
	}
	s.outage(CauseDestination, err)
	s.table.rest(j, outcome{view: viewCommitted, at: s.retryAt()})
}

// conclude ends a job whose record is written, unless its file is still to be
// removed from the source.
func (s *shift) conclude(ctx context.Context, j *job, o outcome) {
	if o.view != viewDelivered || s.cfg.After == AfterKeep || o.now {
		s.table.rest(j, o)
		return
	}
	s.table.show(j, viewDelivered)
	pass(ctx, s.delivered, j)
}
