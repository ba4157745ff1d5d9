package worker

import (
	"context"
	"time"
)

const (
	// patience is how long a Once run waits for an outage that began while it ran.
	patience = 10 * time.Second
	// A fault that comes after calm without any begins a new spell.
	calm = 5 * time.Second
	// maxSpells ends a Once run whose faults each take longer than calm to show.
	maxSpells = 5
)

// stall is the faults since the worker last made progress.
type stall struct {
	// began is the start of the present spell, and last its latest fault or recovery.
	began, last time.Time
	spells      int
}

// note adds a fault, and reports whether a Once run should give up. paused says
// that an earlier outage has not healed.
func (s *stall) note(now time.Time, paused bool) bool {
	if s.spells == 0 || !paused && now.Sub(s.last) > calm {
		s.began = now
		s.spells++
	}
	s.last = now
	return now.Sub(s.began) >= patience || s.spells >= maxSpells
}

// probeLoop ends a pause for the destination once a file can be written again.
func (s *shift) probeLoop(ctx context.Context) {
	delays := newBackoff(min(s.cfg.Interval, time.Second), min(3*s.cfg.Interval, 15*time.Second))
	for await(ctx, forever, s.monitor.diskFailed) {
		if s.monitor.justStalled() {
			delays.Reset()
		}
		for sleep(ctx, delays.NextBackOff()) {
			err := s.store.Probe()
			if err == nil {
				s.monitor.heal(CauseDestination)
				break
			}
			s.stall(err)
		}
	}
	s.monitor.diskFailed.ring() // so that the next shift looks, in case this one left off
}
