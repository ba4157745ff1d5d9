package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/dustin/go-humanize"
)

// Each function here returns the parser of one kind of value. A parser's error
// says what is wanted; Load adds the key, the value and where it came from.

func text[T ~string](to *T, checks ...func(string) error) func(string) error {
	return func(s string) error {
		*to = T(s)
		for _, check := range checks {
			if err := check(s); err != nil {
				return err
			}
		}
		return nil
	}
}

func oneOf[T ~string](to *T, choices ...T) func(string) error {
	return func(s string) error {
		s = strings.ToLower(strings.TrimSpace(s))
		if slices.Contains(choices, T(s)) {
			*to = T(s)
			return nil
		}
		words := make([]string, len(choices))
		for i, c := range choices {
			words[i] = string(c)
		}
		return fmt.Errorf("want %s%s", orList(words), DidYouMean(s, words))
	}
}

func boolean(to *bool) func(string) error {
	return func(s string) error {
		switch strings.ToLower(strings.TrimSpace(s)) {
		case "true", "yes", "on", "1":
			*to = true
		case "false", "no", "off", "0":
			*to = false
		default:
			return errors.New("want true or false")
		}
		return nil
	}
}

func count(to *int, least, most int) func(string) error {
	return func(s string) error {
		n, err := strconv.Atoi(strings.TrimSpace(s))
		if err != nil || n < least || n > most {
			return fmt.Errorf("want a whole number from %d to %d", least, most)
		}
		*to = n
		return nil
	}
}

func duration(to *time.Duration, least time.Duration) func(string) error {
	return func(s string) error {
		if err := (*Duration)(to).Set(s); err != nil {
			return err
		}
		if *to < least {
			return fmt.Errorf("want at least %s", Duration(least))
		}
		return nil
	}
}

func moment(to *time.Time) func(string) error {
	return func(s string) (err error) {
		*to, err = ParseTime(s, time.Now())
		return err
	}
}

var bitUnit = regexp.MustCompile(`[KMGT]i?b$|(?i:bits?|bps)$`)

func byteRate(to *int64) func(string) error {
	return func(s string) error {
		s = strings.TrimSuffix(strings.TrimSpace(s), "/s")
		if bitUnit.MatchString(s) {
			return errors.New("the limit is in bytes, not bits: write it as 500kB or 10MiB")
		}
		// ParseBytes drops commas, and would read 1,5M as 15M. A rate that
		// rounds down to 0 would mean no limit.
		n, err := humanize.ParseBytes(s)
		if err != nil || strings.Contains(s, ",") || n > math.MaxInt64 || n == 0 && strings.ContainsAny(s, "123456789") {
			return errors.New("want bytes a second, such as 500kB or 1.5MiB, or 0 for no limit")
		}
		*to = int64(n)
		return nil
	}
}

func after(action, dir *string) func(string) error {
	return func(s string) error {
		word, rest, hasDir := strings.Cut(s, ":")
		if strings.EqualFold(strings.TrimSpace(word), "move") {
			*action, *dir = "move", strings.TrimSpace(rest)
			if !hasDir || *dir == "" {
				return errors.New("say where to, as in move:/archive")
			}
			return nil
		}
		return oneOf(action, "keep", "delete", "delete-in-place", "move:DIR")(s)
	}
}

func globs(to *[]string) func(string) error {
	return func(s string) error {
		*to = splitList(s)
		for _, glob := range *to {
			if !doublestar.ValidatePattern(glob) {
				return errors.New("not a valid glob: close each [ and {, or put a backslash before it")
			}
		}
		return nil
	}
}

func servers(to *[]string) func(string) error {
	return func(s string) error {
		*to = splitList(s)
		if len(*to) == 0 || strings.Contains(s, "://") || strings.ContainsAny(strings.Join(*to, ""), " ;@") {
			return errors.New("want host:port with commas between, such as zk1:2181,zk2:2181")
		}
		for _, server := range *to {
			server, _, _ = strings.Cut(server, "/")
			if _, port, err := net.SplitHostPort(server); err == nil && !validPort(port) {
				return errors.New("a port is a number up to 65535")
			}
		}
		return nil
	}
}

// splitList cuts s at each comma that is not escaped or inside {} or [].
func splitList(s string) []string {
	var items []string
	depth, start := 0, 0
	add := func(end int) {
		if item := strings.TrimSpace(s[start:end]); item != "" {
			items = append(items, item)
		}
		start = end + 1
	}
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '{', '[':
			depth++
		case '}', ']':
			depth = max(depth-1, 0)
		case ',':
			if depth == 0 {
				add(i)
			}
		}
	}
	add(len(s))
	return items
}

func validPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}

func checkListen(s string) error {
	if _, port, err := net.SplitHostPort(s); err != nil || !validPort(port) {
		return errors.New("want host:port or :port, such as 127.0.0.1:9464")
	}
	return nil
}

var feedName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

func checkFeedName(s string) error {
	if !feedName.MatchString(s) {
		return errors.New("a feed's name has only letters, digits, '_', and after the first also '.' and '-'")
	}
	return nil
}

func checkRoot(s string) error {
	if !strings.HasPrefix(s, "/") || path.Clean(s) == "/" {
		return errors.New("want an absolute path below /, such as /ftpclaim/orders")
	}
	return nil
}

func checkDigest(s string) error {
	if user, password, _ := strings.Cut(s, ":"); user == "" || password == "" {
		return errors.New("want user:password")
	}
	return nil
}
