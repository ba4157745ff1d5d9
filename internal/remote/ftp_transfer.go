package remote

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
)

const ftpBuffer = 256 << 10

var ftpBuffers = sync.Pool{New: func() any { return new([ftpBuffer]byte) }}

func (s *ftpSession) read(d *download) error {
	if err := s.prepare(d.path); err != nil {
		return err
	}
	f := s.server
	if !d.retry && f.pipelined.Load() && f.strikes.Load() < 3 && !f.slowStat.Load() && !s.control.has("PRET") {
		err := s.readPipelined(d)
		if err == nil {
			f.strikes.Store(0)
		}
		return err
	}
	suspect := d.hurried && d.offset == 0
	err := s.readStepwise(d)
	if err == nil && suspect {
		f.strikes.Add(1)
	}
	return err
}

// readPipelined costs three round trips: two from the request to the data,
// with the data connection opened meanwhile, and one for the stat afterwards,
// which also brings the port for the next file.
func (s *ftpSession) readPipelined(d *download) error {
	retr := "RETR " + d.path
	port, err := s.dataPort(retr)
	if err != nil {
		return err
	}
	commands := []string{"SIZE " + d.path, "MDTM " + d.path, retr}
	// vsftpd announces the size of the file that it opens, so need not be asked.
	announces := strings.HasPrefix(s.greeting, "(vsFTPd ")
	if announces {
		commands = commands[1:]
	}
	if err := s.control.send(commands...); err != nil {
		return err
	}
	data, dialErr := s.dialData(port)
	if dialErr == nil {
		defer data.close()
	}
	stat := make([]reply, len(commands)-1)
	if err := s.control.receiveAll(stat); err != nil {
		return err
	}
	if !announces {
		if err := s.beginHurried(d, stat[0], stat[1]); err != nil {
			return err
		}
	}
	if dialErr != nil {
		return dialErr
	}
	r, err := s.started(data)
	if err == nil && announces {
		// What is no refusal of the file may be the fault of pipelining.
		d.hurried = !absent(r)
		err = s.beginHurried(d, announcedSize(r), stat[0])
	}
	if err != nil {
		return err
	}
	if r.code/100 != 1 {
		s.abort()
		if !absent(r) {
			return brokenf(nil, "the server said %s", r)
		}
		return readError(r)
	}
	if err := s.drain(data, d); err != nil {
		return s.whyCut(err)
	}
	return s.finishPipelined(d)
}

// beginHurried takes the stat that came ahead of a pipelined transfer.
func (s *ftpSession) beginHurried(d *download, size, mdtm reply) error {
	before, ok := parseStamp(size, mdtm)
	if !ok {
		// The step-by-step try finds out why, which takes more commands.
		return brokenf(nil, "no size and time (%s; %s)", size, mdtm)
	}
	d.hurried = true
	err := d.begin(StatResult{Stamp: before})
	if err != nil {
		s.abort()
	}
	return err
}

// finishPipelined asks for the stat once the data has ended. Sent any sooner,
// it would be answered during the transfer by some servers, and on the others
// while data is still on its way out of the file.
func (s *ftpSession) finishPipelined(d *download) error {
	if err := s.control.send("SIZE "+d.path, "MDTM "+d.path, s.passiveCommand()); err != nil {
		return err
	}
	var all [4]reply
	if err := s.control.receiveAll(all[:]); err != nil {
		return err
	}
	// A server that handles events in any order may answer the stat first.
	done := slices.IndexFunc(all[:], func(r reply) bool { return r.code == 226 || r.code == 250 })
	if done < 0 {
		s.abort()
		return s.transferError(all[0])
	}
	rest := slices.Delete(all[:], done, done+1)
	s.spare = passive{port: passivePort(rest[2]), at: time.Now()}
	if after, ok := parseStamp(rest[0], rest[1]); ok {
		return d.finish(StatResult{Stamp: after})
	}
	return d.confirm(s)
}

func (s *ftpSession) readStepwise(d *download) error {
	before, err := statOne(s, d.path)
	if err == nil {
		err = d.begin(before)
	}
	if err != nil {
		return err
	}
	data, r, err := s.open("RETR "+d.path, d.offset)
	if err != nil {
		return err
	}
	if data == nil {
		return readError(r)
	}
	if err := s.drain(data, d); err != nil {
		return s.whyCut(err)
	}
	if r, err = s.control.receive(); err != nil {
		return err
	}
	if !r.ok() {
		s.abort()
		return s.transferError(r)
	}
	return d.confirm(s)
}

// transferError is the error for a transfer that started and did not end well.
func (s *ftpSession) transferError(r reply) error {
	if s.unresumed && (r.code == 425 || r.code == 522 || r.mentions("session")) {
		// Package tls resumes only by ticket, and some servers with TLS 1.2 issue none.
		return faultf(errNoData, "the server wants the TLS session reused, but gives no ticket for that (%s); "+
			"turn on TLS 1.3 or session tickets in the server (TLSSessionTickets in ProFTPD)", r)
	}
	if r.code == 425 || r.code == 521 || r.code == 522 {
		return readError(r)
	}
	return brokenf(nil, "the server broke off the transfer (%s)", r)
}

// whyCut looks for the server's reason if it reset a data connection whose TLS
// session was not resumed, since no further try would fare better.
func (s *ftpSession) whyCut(err error) error {
	if s.unresumed && isBroken(err) && !isTimeout(err) && s.alive.Err() == nil {
		if r, _ := s.control.receive(); r.code >= 400 {
			s.abort()
			return s.transferError(r)
		}
	}
	return err
}

// drain copies the data connection to the download, and closes it.
func (s *ftpSession) drain(data *dataConn, d *download) error {
	defer data.close()
	pooled, _ := ftpBuffers.Get().(*[ftpBuffer]byte)
	defer ftpBuffers.Put(pooled)
	buf := d.throttle.clip(pooled[:])
	for {
		n, readErr := data.Read(buf)
		skipped := min(data.skip, int64(n))
		data.skip -= skipped
		err := d.throttle.wait(s.alive, n)
		if err == nil && int64(n) > skipped {
			err = d.write(buf[skipped:n])
		}
		switch {
		case err != nil:
			s.abort()
			return err
		case errors.Is(readErr, io.EOF):
			d.drained = true
			return nil
		case readErr != nil:
			// The last byte may have come all the same.
			d.drained = d.offset > 0
			return readErr
		}
	}
}

func (s *ftpSession) store(path string, from io.Reader) error {
	if err := s.prepare(path); err != nil {
		return err
	}
	data, r, err := s.open("STOR "+path, 0)
	if err != nil {
		return err
	}
	if data == nil {
		return writeError(r)
	}
	pooled, _ := ftpBuffers.Get().(*[ftpBuffer]byte)
	defer ftpBuffers.Put(pooled)
	_, copyErr := io.CopyBuffer(data, from, pooled[:])
	if copyErr != nil && (isLocal(copyErr) || isTimeout(copyErr)) {
		s.abort()
		data.close()
		return copyErr
	}
	data.flush()
	data.close()
	// If the server hung up on the data, its reply says why: a full disk, or a quota.
	r, err = s.control.receive()
	if err == nil && !r.ok() {
		s.abort()
		if cause := s.transferError(r); errors.Is(cause, errNoData) {
			return cause
		}
		return writeError(r)
	}
	if copyErr != nil {
		return copyErr
	}
	return err
}
