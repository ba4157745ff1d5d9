// Package monitoring tests metrics, health checks, alerts, the dashboard and
// the status page with real workers, a real Prometheus and headless Chromium.
//
// To renew docs/status-page.png, which takes five minutes:
//
//	go test -tags screenshot -run TestScreenshot ./integration/monitoring
package monitoring
