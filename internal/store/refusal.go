package store

import (
	"time"

	"github.com/ftpclaim/ftpclaim/internal/durable"
)

const refusalFile = "login.json"

// Refusal remembers refused logins from one run to the next, so that a cron job
// with a wrong password does not get the account locked.
type Refusal struct {
	// Credentials is a few bits of a hash: enough to notice a corrected
	// password, too few to find the password by.
	Credentials uint16    `json:"credentials"`
	Count       int       `json:"count"`
	Until       time.Time `json:"until"`
}

// Refusal returns the zero value if no login was refused, or the note is unreadable.
func (s *Store) Refusal() Refusal {
	r, _ := readJSON[Refusal](s.dir, refusalFile)
	return r
}

// RefusalPath is the file to delete in order to try a login at once.
func (s *Store) RefusalPath() string { return statePath(s.dir, refusalFile) }

// SetRefusal stores r.
func (s *Store) SetRefusal(r Refusal) error { return writeJSON(durable.WriteOver, s, refusalFile, r) }

// ClearRefusal forgets refused logins.
func (s *Store) ClearRefusal() error { return s.remove(s.RefusalPath()) }
