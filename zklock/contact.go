package zklock

import (
	"sync"
	"time"
)

// A contact knows when a server was last heard. A client that is cut off is
// never told that its session expired, so it must count the time itself.
type contact struct {
	lost func(granted time.Duration) // may be called more than once

	mu      sync.Mutex
	granted time.Duration // the session timeout; zero before the first greeting
	last    time.Time
	timer   *time.Timer
	stopped bool
}

// grant notes a greeting, and the session timeout that came with it.
func (c *contact) grant(timeout time.Duration) {
	c.touch()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.granted = timeout
	if c.timer != nil {
		c.timer.Stop()
	}
	if !c.stopped {
		c.timer = time.AfterFunc(timeout, c.tick)
	}
}

// touch notes that bytes arrived. It checks first, because a process that wakes
// from a long pause finds old replies in its socket.
func (c *contact) touch() {
	c.check()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = time.Now()
}

// check calls lost if the session may have expired, and returns the time left.
func (c *contact) check() time.Duration {
	c.mu.Lock()
	granted, left := c.granted, c.granted-time.Since(c.last)
	c.mu.Unlock()
	if granted > 0 && left <= 0 {
		c.lost(granted)
	}
	return left
}

func (c *contact) tick() {
	left := c.check()
	c.mu.Lock()
	defer c.mu.Unlock()
	if left > 0 && !c.stopped {
		c.timer.Reset(left)
	}
}

func (c *contact) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	if c.timer != nil {
		c.timer.Stop()
	}
}
