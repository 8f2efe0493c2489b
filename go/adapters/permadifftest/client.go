// Package permadifftest lets a test show that a reconciler converges.
//
//	cluster := permadifftest.NewClient(fake.NewClientBuilder().WithScheme(scheme).WithObjects(database))
//	permadifftest.Converges(t, cluster, &Reconciler{Client: cluster}, request)
//
// The reconciler need not use permadiff. [NewClient] needs no server, but adds no defaults, so it
// cannot show a loop that those cause. [Connect] does the same on a real server, such as envtest's.
package permadifftest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Client is a controller-runtime client whose writes [Converges] and [StaysQuiet] can see.
type Client struct {
	client.WithWatch
	// observe runs a function, and describes the writes that the client made meanwhile.
	observe func(ctx context.Context, work func()) ([]string, error)
}

// Connect returns a client for a real server. It has no cache, and does not count the dry run of a
// create, update or patch as a write.
func Connect(config *rest.Config, options client.Options) (*Client, error) {
	log := &writeLog{}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return loggingTransport{log, next} })
	// A test reconciles as fast as it can, and another HTTP client would bypass the log.
	config.QPS, config.RateLimiter, options.HTTPClient = -1, nil, nil
	connected, err := client.NewWithWatch(config, options)
	if err != nil {
		return nil, err
	}
	return &Client{connected, log.during}, nil
}

type writeLog struct {
	mu     sync.Mutex
	writes []string
}

func (l *writeLog) take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	writes := l.writes
	l.writes = nil
	return writes
}

func (l *writeLog) during(_ context.Context, work func()) ([]string, error) {
	l.take()
	work()
	return l.take(), nil
}

type loggingTransport struct {
	log  *writeLog
	next http.RoundTripper
}

func (t loggingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Reviews are questions, though they are posted.
	isReview := slices.ContainsFunc([]string{"/apis/authorization.k8s.io/", "/apis/authentication.k8s.io/"}, func(group string) bool {
		return strings.Contains(request.URL.Path, group)
	})
	if request.Method != http.MethodGet && !isReview && !request.URL.Query().Has("dryRun") {
		t.log.mu.Lock()
		t.log.writes = append(t.log.writes, request.Method+" "+request.URL.Path)
		t.log.mu.Unlock()
	}
	return t.next.RoundTrip(request)
}
