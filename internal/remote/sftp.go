package remote

import (
	"context"
	"errors"
	"time"
)

const sftpWindow = 1 << 20

func sftpDialer(URL, Options, time.Duration) (func(context.Context) (session, error), error) {
	return nil, errors.New("this build has no sftp:// transport")
}
