package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ftpclaim/ftpclaim/zklock"
)

var errEvicted = errors.New("this worker's liveness node was deleted")

// readFleet notes who is alive. The channel closes when that changes.
func (s *shift) readFleet(ctx context.Context) (<-chan struct{}, error) {
	fleet, changed, err := s.ledger.WatchFleet(ctx)
	if err != nil {
		return nil, err
	}
	rank := fleet.Rank(s.self.Token)
	if rank < 0 {
		return nil, errEvicted
	}
	s.fleet.Store(&fleet)
	s.table.split(rank, len(fleet))
	s.monitor.fleetIs(len(fleet))
	return changed, nil
}

// fleetLoop has a dead worker's files looked at as soon as it is known dead.
func (s *shift) fleetLoop(ctx context.Context, changed <-chan struct{}) {
	for await(ctx, forever, changed) {
		var err error
		if changed, err = s.readFleet(ctx); err != nil {
			s.end(err)
			return
		}
		s.table.stirWhere(func(it *item) bool { return it.phase == working || it.nextScan && it.view != viewGone })
		s.sweepSoon.ring()
		s.fleetChanged.ring()
	}
}

// noticeLoop has the records that an operator changed read again (rule 14).
func (s *shift) noticeLoop(ctx context.Context) {
	for {
		paths, err := s.notices.Next(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.end(err)
			return
		case len(paths) > 0:
			s.table.stirPaths(paths)
		default:
			s.table.stirWhere(func(*item) bool { return true })
		}
	}
}

func (s *shift) limitConnections(ctx context.Context, n int) error {
	s.window.resize(n)
	return s.source.SetLimit(ctx, n)
}

// share is how many of the fleet's connections are this worker's. When there
// are more workers than connections, the latest to join stand by.
func (s *shift) share() int {
	fleet, limit := *s.fleet.Load(), s.cfg.FleetConnections
	share := limit / len(fleet)
	if fleet.Rank(s.self.Token) < limit%len(fleet) {
		share++
	}
	return min(share, s.source.Connections())
}

// slotLoop opens no connection before it holds a slot for it, and frees no slot
// before its connection is closed.
func (s *shift) slotLoop(ctx context.Context) {
	if s.cfg.FleetConnections == 0 {
		return
	}
	slots := s.ledger.Slots(s.cfg.FleetConnections)
	for standingBy := false; ctx.Err() == nil; {
		share := s.share()
		err := s.limitConnections(ctx, min(share, slots.Len()))
		var changed <-chan struct{}
		if err == nil {
			changed, err = slots.Resize(ctx, share)
		}
		if errors.Is(err, zklock.ErrUnavailable) && sleep(ctx, time.Second) {
			continue
		}
		if err == nil {
			err = s.limitConnections(ctx, slots.Len())
		}
		if err != nil {
			s.end(err)
			return
		}
		if share == 0 && !standingBy {
			s.cfg.Logger.Info("standing by until another worker leaves: the fleet's connections are all in use", "fleet_connections", s.cfg.FleetConnections)
		}
		standingBy = share == 0
		s.monitor.standBy(standingBy)
		var giveUp <-chan time.Time
		if s.cfg.Once && slots.Len() == 0 {
			giveUp = time.After(patience)
		}
		select {
		case <-changed:
		case <-s.fleetChanged:
		case <-giveUp:
			s.drain(fmt.Errorf("%w (--fleet-connections %d)", ErrBusy, s.cfg.FleetConnections))
		case <-ctx.Done():
		}
	}
}

// summaryLoop publishes the worker's totals for `ftpclaim status`.
func (s *shift) summaryLoop(ctx context.Context) {
	self := s.self
	for wait := 100 * time.Millisecond; sleep(ctx, wait); wait = min(2*wait, 2*time.Second) {
		self.Summary = s.summary()
		_ = s.ledger.Publish(ctx, self) // the next one takes its place
	}
}
