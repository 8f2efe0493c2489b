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

	permadiff "github.com/permadiff/permadiff/go"
	"github.com/permadiff/permadiff/go/adapters/internal/wire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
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
	client := permadiff.NewHTTPClient(server.String(), connection.Transport)

	return permadiff.ClientFunc(func(ctx context.Context, request permadiff.Request) (permadiff.Reply, error) {
		if limiter := typed.GetRateLimiter(); limiter != nil {
			if err := limiter.Wait(ctx); err != nil {
				return permadiff.Reply{}, err
			}
		}
		if connection.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, connection.Timeout)
			defer cancel()
		}
		reply, err := client.Send(ctx, request)
		var status metav1.Status
		if reply.Status >= http.StatusBadRequest && json.Unmarshal(reply.Body, &status) == nil {
			reply.Cause = apierrors.FromObject(&status)
		}
		return reply, err
	}), nil
}

// Dynamic returns a client that sends through a dynamic one. The mapper finds each kind's resource.
func Dynamic(client dynamic.Interface, mapper meta.RESTMapper) permadiff.Client {
	return permadiff.ClientFunc(func(ctx context.Context, request permadiff.Request) (permadiff.Reply, error) {
		var subresources []string
		if request.Subresource != "" {
			subresources = []string{request.Subresource}
		}
		return wire.Send(mapper, request, func(call wire.Call) (any, error) {
			resource := client.Resource(call.Mapping.Resource).Namespace(call.Namespace)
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
	})
}
