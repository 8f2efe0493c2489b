// Package clientgo lets [permadiff.Comparer.Sync] write through client-go's clients.
//
// The helpers of k8s.io/apimachinery/pkg/api/errors, such as IsForbidden, work on the errors
// that Sync then returns.
//
// A sync relies on dry runs, which client-go's fake clients do not have. Test with a real API
// server, as envtest starts one.
package clientgo

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	permadiff "github.com/permadiff/permadiff/go"
	"github.com/permadiff/permadiff/go/adapters/internal/wire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// Typed returns a client that shares the connection, credentials, timeout and rate limit of a
// typed one, such as clientset.AppsV1(). It reaches every kind, not only that group's.
//
// It looks each kind up once, so keep it for reuse.
func Typed(group interface{ RESTClient() rest.Interface }) (permadiff.Client, error) {
	typed, _ := group.RESTClient().(*rest.RESTClient)
	if typed == nil {
		return nil, errors.New("permadiff: this typed client is a fake, and has no dry runs: use a real API server")
	}
	connection := typed.Client
	if connection == nil {
		connection = http.DefaultClient
	}
	server := typed.Get().AbsPath("/").URL()
	server.RawQuery = ""
	// Decoding into Go types would drop the fields that a newer server has.
	client := permadiff.NewHTTPClient(server.String(), connection.Transport).(permadiff.CRDClient)
	return &typedClient{client, typed.GetRateLimiter(), connection.Timeout}, nil
}

type typedClient struct {
	client  permadiff.CRDClient
	limiter flowcontrol.RateLimiter
	timeout time.Duration
}

func (c *typedClient) Send(ctx context.Context, request permadiff.Request) (permadiff.Reply, error) {
	return c.do(ctx, func(ctx context.Context) (permadiff.Reply, error) { return c.client.Send(ctx, request) })
}

func (c *typedClient) GetCRD(ctx context.Context, apiVersion, kind string) (permadiff.Reply, error) {
	return c.do(ctx, func(ctx context.Context) (permadiff.Reply, error) { return c.client.GetCRD(ctx, apiVersion, kind) })
}

func (c *typedClient) do(ctx context.Context, send func(context.Context) (permadiff.Reply, error)) (permadiff.Reply, error) {
	if c.limiter != nil {
		if err := c.limiter.Wait(ctx); err != nil {
			return permadiff.Reply{}, err
		}
	}
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	reply, err := send(ctx)
	var status metav1.Status
	if reply.Status >= http.StatusBadRequest && json.Unmarshal(reply.Body, &status) == nil {
		reply.Cause = apierrors.FromObject(&status)
	}
	return reply, err
}

// Dynamic returns a client that sends through a dynamic one. The mapper finds each kind's resource.
func Dynamic(client dynamic.Interface, mapper meta.RESTMapper) permadiff.Client {
	return &dynamicClient{client, mapper}
}

type dynamicClient struct {
	client dynamic.Interface
	mapper meta.RESTMapper
}

func (c *dynamicClient) Send(ctx context.Context, request permadiff.Request) (permadiff.Reply, error) {
	var subresources []string
	if request.Subresource != "" {
		subresources = []string{request.Subresource}
	}
	return wire.Send(c.mapper, request, func(call wire.Call) (any, error) {
		resource := c.client.Resource(call.Mapping.Resource).Namespace(call.Namespace)
		switch request.Verb {
		case permadiff.VerbList:
			return resource.List(ctx, call.List)
		case permadiff.VerbCreate:
			return resource.Create(ctx, call.Object, call.Create)
		case permadiff.VerbPatch:
			return resource.Patch(ctx, request.Name, types.JSONPatchType, request.Body, call.Patch, subresources...)
		case permadiff.VerbDelete:
			return nil, resource.Delete(ctx, request.Name, call.Delete)
		default:
			return resource.Get(ctx, request.Name, metav1.GetOptions{}, subresources...)
		}
	})
}

func (c *dynamicClient) GetCRD(ctx context.Context, apiVersion, kind string) (permadiff.Reply, error) {
	return wire.GetCRD(c.mapper, apiVersion, kind, func(name string) (any, error) {
		return c.client.Resource(wire.CRDs).Get(ctx, name, metav1.GetOptions{})
	})
}
