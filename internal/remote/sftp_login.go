package remote

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/ftpclaim/ftpclaim/internal/names"
)

var errAskedAgain = errors.New("unable to authenticate: the password was refused")

// sshServer is how to log in to an SFTP server.
type sshServer struct {
	url     URL
	options Options
	connect time.Duration
	keys    []ssh.Signer
	buffers *sync.Pool
}

func sftpDialer(u URL, o Options, connect time.Duration) (func(context.Context) (session, error), error) {
	h := &sshServer{url: u, options: o, connect: connect, buffers: sftpBuffers(o.Connections)}
	if err := h.loadKeys(); err != nil {
		return nil, err
	}
	if _, _, err := h.hostKeys(); err != nil {
		return nil, err
	}
	return h.dial, nil
}

// inSSHDir returns the path of a file in ~/.ssh, or "" without a home.
func inSSHDir(name string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".ssh", name)
}

func (h *sshServer) loadKeys() error {
	o := &h.options
	if o.SSHKey == "" {
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			// A usual key that is missing or locked is just not on offer.
			pem, _ := os.ReadFile(inSSHDir(name))
			if key, err := ssh.ParsePrivateKey(pem); err == nil && o.Password == "" {
				h.keys = append(h.keys, key)
			}
		}
		return nil
	}
	pem, err := os.ReadFile(o.SSHKey)
	if err != nil {
		return fmt.Errorf("cannot read --ssh-key: %w", err)
	}
	key, err := ssh.ParsePrivateKey(pem)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if key, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(o.Password)); err != nil {
			return fmt.Errorf("--ssh-key %s is encrypted; give its right passphrase with --password-file, or load it into ssh-agent", names.Show(o.SSHKey))
		}
		o.Password = "" // a passphrase is not for the server to see
	}
	if err != nil {
		return fmt.Errorf("--ssh-key %s is no private key (%s); give one in OpenSSH or PEM form, not its .pub", names.Show(o.SSHKey), excerpt(err.Error()))
	}
	h.keys = append(h.keys, key)
	return nil
}

// hostKeys reads the known hosts. It runs for each connection, so that a
// daemon notices when a key is added.
func (h *sshServer) hostKeys() (check ssh.HostKeyCallback, algorithms []string, err error) {
	if h.options.Insecure {
		return ssh.InsecureIgnoreHostKey(), nil, nil //nolint:gosec // the user's choice
	}
	files := []string{h.options.KnownHosts}
	if h.options.KnownHosts == "" {
		files = slices.DeleteFunc([]string{inSSHDir("known_hosts"), "/etc/ssh/ssh_known_hosts"}, func(file string) bool {
			_, err := os.Stat(file)
			return err != nil
		})
	}
	if check, err = knownhosts.New(files...); err != nil {
		return nil, nil, fmt.Errorf("cannot read the known hosts: %w; give a file in ssh's format with --known-hosts", err)
	}
	return check, h.preferKnown(check), nil
}

// preferKnown puts first the kinds of key that are on file for the host. A
// server has several, and any other would look like a changed key.
func (h *sshServer) preferKnown(check ssh.HostKeyCallback) []string {
	stranger, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil
	}
	var first []string
	if miss, ok := errors.AsType[*knownhosts.KeyError](check(h.url.addr(), &net.TCPAddr{}, stranger)); ok {
		for _, known := range miss.Want {
			switch {
			case isAuthority(known):
				return nil // the default order starts with certificates
			case known.Key.Type() == ssh.KeyAlgoRSA:
				first = append(first, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA)
			default:
				first = append(first, known.Key.Type())
			}
		}
	}
	if first == nil {
		return nil
	}
	return append(first, ssh.SupportedAlgorithms().HostKeys...)
}

func isAuthority(known knownhosts.KnownKey) bool {
	text, _ := os.ReadFile(known.Filename) // it was read a moment ago
	lines := strings.Split(string(text), "\n")
	return known.Line <= len(lines) && strings.HasPrefix(strings.TrimSpace(lines[known.Line-1]), "@cert-authority")
}

func (h *sshServer) hostKeyError(key ssh.PublicKey, err error) error {
	u, got := h.url, excerpt(key.Type())+" "+ssh.FingerprintSHA256(key)
	miss, ok := errors.AsType[*knownhosts.KeyError](err)
	switch {
	case !ok:
		return faultf(ErrUntrusted, "the host key of %s (%s) is not trusted: %s; check the file of --known-hosts", u.addr(), got, excerpt(err.Error()))
	case len(miss.Want) > 0:
		return faultf(ErrUntrusted, "the host key of %s (%s) differs from the one in %s line %d; if the server's owner confirms the change, replace that line",
			u.addr(), got, names.Show(miss.Want[0].Filename), miss.Want[0].Line)
	}
	return faultf(ErrUntrusted, "the host key of %s (%s) is unknown; confirm it with the server's owner, then add the output of `ssh-keyscan -p %d %s` to ~/.ssh/known_hosts or the file of --known-hosts",
		u.addr(), got, u.Port, u.Host)
}

// methods returns the ways to log in. keyring may be nil.
func (h *sshServer) methods(keyring net.Conn) []ssh.AuthMethod {
	keys := ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
		var held []ssh.Signer
		if keyring != nil {
			held, _ = agent.NewClient(keyring).Signers() // a failing agent leaves the other ways
		}
		if h.options.SSHKey != "" {
			return slices.Concat(h.keys, held), nil
		}
		return slices.Concat(held, h.keys), nil
	})
	if h.options.Password == "" {
		return []ssh.AuthMethod{keys}
	}
	// The password goes once, by whichever way the server asks: each try counts towards a ban.
	sent := false
	once := func() (string, error) {
		if sent {
			return "", errAskedAgain
		}
		sent = true
		return h.options.Password, nil
	}
	prompt := ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) (answers []string, err error) {
		answers = make([]string, len(questions))
		for i := 0; i < len(answers) && err == nil; i++ {
			answers[i], err = once()
		}
		return answers, err
	})
	if h.options.SSHKey != "" {
		return []ssh.AuthMethod{keys, ssh.PasswordCallback(once), prompt}
	}
	// An agent's many keys could use up the server's tries before the password.
	return []ssh.AuthMethod{ssh.PasswordCallback(once), prompt, keys}
}

func (h *sshServer) dial(ctx context.Context) (session, error) {
	check, algorithms, err := h.hostKeys()
	if err != nil {
		return nil, faultf(ErrUntrusted, "%v", err)
	}
	start := time.Now()
	dialer := net.Dialer{Timeout: h.connect}
	conn, err := dialer.DialContext(ctx, "tcp", h.url.addr())
	if err != nil {
		return nil, unreachable(h.url, err)
	}
	s := &sftpSession{socket: &watchedConn{Conn: conn}, buffers: h.buffers, timeout: h.options.IOTimeout}
	s.alive, s.cancel = context.WithCancel(context.Background())
	stop := context.AfterFunc(ctx, s.abort)
	var keyring net.Conn
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		if keyring, err = dialer.DialContext(ctx, "unix", socket); err == nil {
			_ = keyring.SetDeadline(time.Now().Add(2 * h.connect))
			defer context.AfterFunc(s.alive, func() { _ = keyring.Close() })()
			defer func() { _ = keyring.Close() }()
		}
	}
	s.socket.watch(max(h.connect-time.Since(start), h.connect/4), 0)
	err = h.login(s, &ssh.ClientConfig{User: h.url.User, Auth: h.methods(keyring), HostKeyAlgorithms: algorithms}, check)
	s.socket.watch(0, 0)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (h *sshServer) login(s *sftpSession, config *ssh.ClientConfig, check ssh.HostKeyCallback) error {
	u := h.url
	config.HostKeyCallback = func(host string, addr net.Addr, key ssh.PublicKey) error {
		if err := check(host, addr, key); err != nil {
			return h.hostKeyError(key, err)
		}
		return nil
	}
	conn, channels, requests, err := ssh.NewClientConn(s.socket, u.addr(), config)
	if untrusted, ok := errors.AsType[*fault](err); ok {
		return untrusted
	}
	if err != nil && strings.Contains(err.Error(), "authenticat") { // the library has no type for it
		return faultf(ErrLogin, "%s refused the login of %s; check the user name, and the password (--password-file) or the key (--ssh-key, ssh-agent)", u.addr(), names.Show(u.User))
	}
	if err != nil {
		return unreachable(u, err)
	}
	s.greeting = excerpt(string(conn.ServerVersion()))
	s.client, err = sftp.NewClient(ssh.NewClient(conn, channels, requests),
		sftp.MaxConcurrentRequestsPerFile(sftpRequests), sftp.UseConcurrentWrites(true))
	if err != nil {
		return faultf(ErrUnavailable, "%s took the login but started no SFTP (%s); turn on its sftp subsystem for this user", u.addr(), reason(err))
	}
	return nil
}
