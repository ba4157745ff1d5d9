package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ftpclaim/ftpclaim/internal/ledger"
	"github.com/ftpclaim/ftpclaim/internal/names"
	"github.com/ftpclaim/ftpclaim/internal/store"
	"github.com/ftpclaim/ftpclaim/zklock"
)

const connectTimeout = 15 * time.Second

// join opens a session and enters the fleet, unless the ledger is the wrong one.
func (w *Worker) join(ctx context.Context, binding store.Binding) (*shift, error) {
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	session, err := zklock.Connect(connecting, w.cfg.ZooKeeper)
	if err != nil {
		return nil, err
	}
	s := newShift(w, session, binding)
	if err := s.enter(ctx); err != nil {
		session.Close()
		return nil, err
	}
	return s, nil
}

func (s *shift) enter(ctx context.Context) error {
	identity, err := s.ledger.Identity(ctx)
	if err != nil {
		return err
	}
	switch importing, err := s.ledger.Importing(ctx); {
	case err != nil:
		return err
	case importing != "":
		return fmt.Errorf("%w: an import into %s has not finished, so files could be delivered again; run `ftpclaim import` to its end", ErrMismatch, s.where())
	}
	if err := s.admit(identity); err != nil {
		return err
	}
	if s.notices, err = s.ledger.Notices(ctx); err != nil {
		return err
	}
	others, err := s.ledger.Fleet(ctx)
	if err != nil {
		return err
	}
	var company []string
	for _, other := range others {
		if !s.knownDead(other) {
			company = append(company, names.Show(other.Name))
		} else if err := s.ledger.Evict(ctx, other.Token); err != nil {
			return err
		}
	}
	s.lastToken = s.self.Token
	if err := s.ledger.Join(ctx, s.self); err != nil {
		return err
	}
	if len(company) == 0 {
		company = []string{"nobody"}
	}
	s.cfg.Logger.Info("joined the fleet", "as", s.self.Name, "root", s.session.Root(), "with", strings.Join(slices.Compact(company), ","))
	return nil
}

// knownDead reports whether a liveness node has certainly outlived its worker.
func (s *shift) knownDead(other ledger.Worker) bool {
	if s.cfg.Alone || other.Token == s.lastToken {
		return true
	}
	return other.Machine != "" && other.Machine == s.self.Machine && other.Store == s.self.Store &&
		other.PID > 0 && errors.Is(syscall.Kill(other.PID, 0), syscall.ESRCH)
}

// machine names this boot and process namespace, or is empty if it cannot.
func machine() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || err != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
}

// admit makes the two refusals.
func (s *shift) admit(identity ledger.Identity) error {
	if s.binding.ID != "" && s.binding.ID != string(identity.ID) && s.binding.ID != s.cfg.ForgetLedger {
		return s.otherLedger(s.binding, identity)
	}
	if err := identity.Admits(s.source.Server(), s.cfg.SameSourceAs); err != nil {
		return fmt.Errorf("%w on %s: %w", ErrMismatch, s.session.Root(), err)
	}
	return nil
}

func (s *shift) otherLedger(bound store.Binding, met ledger.Identity) error {
	found := "is empty"
	if met.ID != "" {
		found = "is another one, " + string(met.ID)
	}
	return fmt.Errorf("%w: %s belongs to the ledger %s (%s), but the ledger at %s %s, so every file could be delivered again. "+
		"Check --zk, --feed and --zk-root, or bring the ledger back with `ftpclaim import`. To go on with this one, run once with --forget-ledger %s",
		ErrMismatch, names.Show(s.store.Dir()), bound.ID, bound.Where, s.where(), found, bound.ID)
}

func (s *shift) where() string {
	if s.cfg.Alone {
		return s.session.Root() + " in the private ZooKeeper"
	}
	return s.session.Root() + " on " + strings.Join(s.cfg.ZooKeeper.Servers, ",")
}

// establish ties the ledger to the source and the destination to the ledger.
// It waits for the first good listing, so that a mistyped address binds nothing.
func (s *shift) establish(ctx context.Context) error {
	identity, err := s.ledger.Establish(ctx, ledger.NewIdentity(s.source.Server(), time.Now()), s.admit)
	if err != nil {
		return err
	}
	if s.binding.ID != string(identity.ID) {
		bound, err := s.store.Bind(s.binding, store.Binding{ID: string(identity.ID), Where: s.where()})
		if err != nil {
			return err
		}
		if bound.ID != string(identity.ID) {
			return s.otherLedger(bound, identity)
		}
	}
	s.identity = identity
	return nil
}
