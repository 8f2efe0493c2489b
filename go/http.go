package permadiff

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/permadiff/permadiff/go/internal/engine"
)

// NewHTTPClient returns a [Client] for the API server at the given URL. The transport
// authenticates its requests. With client-go of any version:
//
//	transport, err := rest.TransportFor(config)
//	...
//	client := permadiff.NewHTTPClient(config.Host, transport)
//
// The client looks each kind up in the server's discovery once, so keep it for reuse.
func NewHTTPClient(server string, transport http.RoundTripper) Client {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	return &httpClient{server: strings.TrimRight(server, "/"), client: http.Client{
		Transport: transport,
		// The transport would add credentials to a redirected request, wherever it leads.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

type httpClient struct {
	server    string
	client    http.Client
	resources sync.Map // typeMeta to apiResource
}

type apiResource struct {
	Name       string `json:"name"`
	Kind       string `json:"kind"`
	Namespaced bool   `json:"namespaced"`
}

var methods = map[Verb]string{
	VerbGet:    http.MethodGet,
	VerbList:   http.MethodGet,
	VerbCreate: http.MethodPost,
	VerbPatch:  http.MethodPatch,
	VerbDelete: http.MethodDelete,
}

func (c *httpClient) Send(ctx context.Context, request Request) (Reply, error) {
	method, known := methods[request.Verb]
	if !known {
		return refusal(http.StatusBadRequest, "unknown verb %q", request.Verb), nil
	}
	resource, failed, err := c.resourceFor(ctx, request)
	if resource == nil {
		return failed, err
	}
	path := groupPath(request.APIVersion)
	if resource.Namespaced {
		if request.Namespace == "" {
			return refusal(http.StatusBadRequest, "%s are namespaced: set metadata.namespace", resource.Name), nil
		}
		path = append(path, "namespaces", request.Namespace)
	}
	return c.do(ctx, method, append(path, resource.Name, request.Name, request.Subresource), request.Query, request.Body)
}

func (c *httpClient) GetCRD(ctx context.Context, apiVersion, kind string) (Reply, error) {
	resource, failed, err := c.resourceFor(ctx, Request{APIVersion: apiVersion, Kind: kind})
	if resource == nil {
		return failed, err
	}
	group, _, _ := strings.Cut(apiVersion, "/")
	return c.Send(ctx, Request{Verb: VerbGet, APIVersion: crdAPI, Resource: "customresourcedefinitions", Name: resource.Name + "." + group})
}

// resourceFor finds a request's collection. Without one, it returns the answer to give instead.
func (c *httpClient) resourceFor(ctx context.Context, request Request) (*apiResource, Reply, error) {
	if request.Resource != "" {
		return &apiResource{Name: request.Resource, Namespaced: request.Namespace != ""}, Reply{}, nil
	}
	key := typeMeta{request.APIVersion, request.Kind}
	if resource, found := c.resources.Load(key); found {
		return resource.(*apiResource), Reply{}, nil
	}
	reply, err := c.do(ctx, http.MethodGet, groupPath(request.APIVersion), nil, nil)
	if err != nil || reply.Status != http.StatusOK && reply.Status != http.StatusNotFound {
		return nil, reply, err
	}
	var discovery struct {
		Resources []*apiResource `json:"resources"`
	}
	if err := json.Unmarshal(reply.Body, &discovery); err != nil && reply.Status == http.StatusOK {
		return nil, Reply{}, fmt.Errorf("reading the discovery of %s: %w", request.APIVersion, err)
	}
	for _, resource := range discovery.Resources {
		if resource != nil && resource.Kind == request.Kind && !strings.Contains(resource.Name, "/") {
			c.resources.Store(key, resource)
			return resource, Reply{}, nil
		}
	}
	return nil, refusal(http.StatusNotFound, "the server has no kind %s in %s", request.Kind, request.APIVersion), nil
}

func groupPath(apiVersion string) []string {
	if group, version, grouped := strings.Cut(apiVersion, "/"); grouped {
		return []string{"apis", group, version}
	}
	return []string{"api", apiVersion}
}

func (c *httpClient) do(ctx context.Context, method string, path []string, query url.Values, body []byte) (Reply, error) {
	address := c.server
	for _, segment := range path {
		// Names often come from an operator's users, and must not lead to another object.
		if segment == "." || segment == ".." || strings.ContainsAny(segment, "/%") {
			return refusal(http.StatusBadRequest, "%q is not a valid name", segment), nil
		}
		if segment != "" {
			address += "/" + url.PathEscape(segment)
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Accept", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/json-patch+json")
	} else if len(body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}

	response, err := c.client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	// One byte past the limit is enough for the engine to refuse the answer.
	answer, err := io.ReadAll(io.LimitReader(response.Body, engine.MaxInput+1))
	if err != nil {
		return Reply{}, err
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return Reply{Status: response.StatusCode, Body: answer, RetryAfter: time.Duration(seconds) * time.Second}, nil
}

// refusal answers, as the server would, a request that cannot be sent.
func refusal(status int, format string, args ...any) Reply {
	// Strings and numbers always marshal.
	body, _ := json.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status, "message": fmt.Sprintf(format, args...),
	})
	return Reply{Status: status, Body: body}
}
