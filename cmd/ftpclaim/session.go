package main

import (
	"context"
	"errors"
	"time"

	"github.com/ftpclaim/ftpclaim/internal/config"
	"github.com/ftpclaim/ftpclaim/internal/privatezk"
	"github.com/ftpclaim/ftpclaim/zklock"
)

// connectTimeout is how long a command other than run waits for ZooKeeper.
const connectTimeout = 10 * time.Second

// connect opens a session on a feed's ledger: in the ensemble or, with no --zk,
// in the private ZooKeeper of its destination. done ends both.
func (a *app) connect(ctx context.Context, feed config.Feed) (session *zklock.Session, done func(), err error) {
	var private *privatezk.Server
	stop := func() {}
	if feed.Private() {
		if feed.Dest == "" {
			return nil, nil, usageErrorf("say where the ledger is: --zk HOST:PORT for an ensemble, or --dest DEST for a destination with a private ZooKeeper")
		}
		if private, err = privatezk.Attach(ctx, feed.PrivateOptions(a.log)); errors.Is(err, privatezk.ErrNone) {
			return nil, nil, exitWith(exitUsage, err)
		} else if err != nil {
			return nil, nil, err
		}
		stop = private.Close
	}
	cfg, err := feed.ZooKeeperConfig(private, a.log)
	if err == nil {
		connecting, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		session, err = zklock.Connect(connecting, cfg)
	}
	if err != nil {
		stop()
		return nil, nil, err
	}
	return session, func() { session.Close(); stop() }, nil
}
