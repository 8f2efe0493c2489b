package ctrlruntime

import (
	"context"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file makes up for what controller-runtime's fake client lacks.

// imitateDryRun fills in the answer that the fake leaves empty: the stored object, patched.
func imitateDryRun(ctx context.Context, c client.Client, object *unstructured.Unstructured, operations []byte) error {
	if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return err
	}
	stored, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return err
	}
	patched, err := patch.Apply(stored)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return object.UnmarshalJSON(patched)
}

// mapperOf returns a client's mapper. The fake's is a fixed table, and empty by default.
func mapperOf(c client.Client, namespaced bool) meta.RESTMapper {
	if table, isFixed := c.RESTMapper().(*meta.DefaultRESTMapper); isFixed {
		return guessingMapper{table, c, namespaced}
	}
	return c.RESTMapper()
}

// A guessingMapper names the resources that its table lacks as the fake client does.
type guessingMapper struct {
	meta.RESTMapper
	client     client.Client
	namespaced bool
}

func (m guessingMapper) RESTMapping(groupKind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := m.RESTMapper.RESTMapping(groupKind, versions...)
	if !meta.IsNoMatchError(err) || len(versions) == 0 {
		return mapping, err
	}
	mapping = &meta.RESTMapping{GroupVersionKind: groupKind.WithVersion(versions[0]), Scope: meta.RESTScopeRoot}
	mapping.Resource, _ = meta.UnsafeGuessKindToResource(mapping.GroupVersionKind)
	if m.namespaced {
		mapping.Scope = meta.RESTScopeNamespace
	}
	return mapping, nil
}

func (m guessingMapper) KindFor(resource schema.GroupVersionResource) (schema.GroupVersionKind, error) {
	for name := range m.client.Scheme().KnownTypes(resource.GroupVersion()) {
		kind := resource.GroupVersion().WithKind(name)
		if guess, _ := meta.UnsafeGuessKindToResource(kind); guess == resource {
			return kind, nil
		}
	}
	return m.RESTMapper.KindFor(resource)
}
