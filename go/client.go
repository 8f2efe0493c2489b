package permadiff

import (
	"context"
	"encoding/json"
	"net/url"
	"time"
)

// A Client carries the requests of [Comparer.Sync] to an API server. [NewHTTPClient] makes
// one from any client-go version's transport; the adapters module has others.
type Client interface {
	// Send makes one request, without retrying. Any answer from the server, a refusal too, is a
	// Reply. An error means that no answer came.
	Send(ctx context.Context, request Request) (Reply, error)
}

// A CRDClient is a [Client] that can also find the schemas of custom resources. All the clients
// of this package and of the adapters are.
type CRDClient interface {
	Client
	// GetCRD reads the CustomResourceDefinition of a kind. It answers as Send does.
	GetCRD(ctx context.Context, apiVersion, kind string) (Reply, error)
}

// ClientFunc makes a [Client] of a callback.
type ClientFunc func(ctx context.Context, request Request) (Reply, error)

// Send calls f.
func (f ClientFunc) Send(ctx context.Context, request Request) (Reply, error) { return f(ctx, request) }

// A Verb says what a [Request] does.
type Verb string

// The verbs, named as in RBAC rules.
const (
	VerbGet    Verb = "get"
	VerbList   Verb = "list"
	VerbCreate Verb = "create"
	VerbPatch  Verb = "patch"
	VerbDelete Verb = "delete"
)

// A Request is one call to the API server.
type Request struct {
	Verb       Verb
	APIVersion string
	// Kind is the kind of the object being synced. It is empty if Resource is set.
	Kind string
	// Resource names another collection in the namespace, such as "pods".
	Resource  string
	Namespace string
	// Name is empty for a create or a list.
	Name        string
	Subresource string
	// Query holds dryRun, fieldManager, fieldValidation and labelSelector. A client that drops
	// dryRun turns trial writes into real ones.
	Query url.Values
	// Body is the object to create, a JSON patch, or DeleteOptions. It may hold Secret values.
	Body json.RawMessage
}

// A Reply is the API server's answer to a [Request].
type Reply struct {
	// Status is the HTTP status code.
	Status int
	// Body is the object or list, or a Status object, as JSON.
	Body json.RawMessage
	// RetryAfter is the delay that the server asked for, if any.
	RetryAfter time.Duration
	// Cause is the client library's error for a refusal, if it has one. A [SyncError] that
	// results from this reply wraps it.
	Cause error
}
