package permadifftest

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	permadiff "github.com/permadiff/permadiff/go"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A snapshot holds every object of a fake, by its kind and name. Comparing two shows the writes
// of every method, also of those that later releases of controller-runtime add.
type snapshot map[string]*unstructured.Unstructured

func (s *fakeServer) observe(ctx context.Context, work func()) ([]string, error) {
	before, err := s.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	work()
	after, err := s.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var writes []string
	for name, now := range after {
		// The fake gives a new version at every write, even at one that changes nothing.
		switch old := before[name]; {
		case old == nil:
			writes = append(writes, "created "+name)
		case old.GetUID() != now.GetUID():
			writes = append(writes, "deleted and created "+name)
		case old.GetResourceVersion() != now.GetResourceVersion():
			writes = append(writes, fmt.Sprintf("updated %s (%s)", name, s.describeUpdate(ctx, old, now)))
		}
	}
	for name := range before {
		if after[name] == nil {
			writes = append(writes, "deleted "+name)
		}
	}
	slices.Sort(writes)
	return writes, nil
}

func (s *fakeServer) snapshot(ctx context.Context) (snapshot, error) {
	objects := snapshot{}
	for kind := range s.kinds() {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := s.List(ctx, list); err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind, err)
		}
		for i := range list.Items {
			object := &list.Items[i]
			object.SetGroupVersionKind(kind)
			name := strings.TrimPrefix(client.ObjectKeyFromObject(object).String(), "/")
			objects[fmt.Sprintf("%s %s %s", kind.GroupVersion(), kind.Kind, name)] = object
		}
	}
	return objects, nil
}

func (s *fakeServer) kinds() map[schema.GroupVersionKind]bool {
	kinds, known := map[schema.GroupVersionKind]bool{}, maps.Clone(s.Scheme().AllKnownTypes())
	for kind := range known {
		sample, _ := s.Scheme().New(kind)
		if _, isObject := sample.(client.Object); isObject && known[kind.GroupVersion().WithKind(kind.Kind+"List")] != nil {
			kinds[kind] = true
		}
	}
	s.written.Range(func(kind, _ any) bool {
		kinds[kind.(schema.GroupVersionKind)] = true
		return true
	})
	return kinds
}

// describeUpdate names paths only, since values may be secret.
func (s *fakeServer) describeUpdate(ctx context.Context, old, now *unstructured.Unstructured) string {
	const mostNamed = 5
	var parts []string
	if report, err := s.comparer.Compare(ctx, now, old, permadiff.Previous(old)); err == nil {
		for _, change := range report.Changes {
			parts = append(parts, change.Path)
		}
		for _, ignored := range report.Ignored {
			parts = append(parts, fmt.Sprintf("%s, which is only %s", ignored.Path, ignored.Reason))
		}
	}
	if !reflect.DeepEqual(old.Object["status"], now.Object["status"]) {
		parts = append(parts, "status")
	}
	if len(parts) == 0 {
		return "nothing changed"
	}
	return strings.Join(parts[:min(len(parts), mostNamed)], "; ")
}
