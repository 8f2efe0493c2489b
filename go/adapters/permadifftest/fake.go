package permadifftest

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"sync"

	permadiff "github.com/permadiff/permadiff/go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// An Admission imitates a mutating webhook. It gets each object that is created, updated or
// patched, in dry runs too, as its Go type if the scheme has one.
type Admission func(object client.Object)

// NewClient builds controller-runtime's fake client, and brings it closer to a server:
//
//   - A dry run answers with the object that would be stored.
//   - Each new object gets a uid.
//   - An update of a field that Kubernetes holds immutable is refused.
//   - The admissions run on each write, other than a server-side apply.
func NewClient(builder *fake.ClientBuilder, admissions ...Admission) *Client {
	server := &fakeServer{WithWatch: builder.Build(), admissions: admissions}
	return &Client{server, server.observe}
}

type fakeServer struct {
	client.WithWatch
	admissions []Admission
	comparer   permadiff.Comparer
	// written holds the GroupVersionKinds of what was written, which the scheme may not know.
	written sync.Map
}

func (s *fakeServer) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return s.write(object, func(admitted client.Object) error {
		admitted.SetUID(uuid.NewUUID())
		if len((&client.CreateOptions{}).ApplyOptions(options).DryRun) == 0 {
			return s.WithWatch.Create(ctx, admitted, options...)
		}
		stored, err := s.stored(ctx, admitted)
		if err == nil {
			return apierrors.NewAlreadyExists(resourceOf(stored), stored.GetName())
		}
		return client.IgnoreNotFound(err)
	})
}

func (s *fakeServer) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	return s.write(object, func(admitted client.Object) error {
		stored, err := s.stored(ctx, admitted)
		if err != nil {
			return err
		}
		if version := admitted.GetResourceVersion(); version != "" && version != stored.GetResourceVersion() {
			return apierrors.NewConflict(resourceOf(stored), stored.GetName(), errors.New("the object has been modified"))
		}
		if err := s.refuseImmutable(ctx, admitted, stored); err != nil {
			return err
		}
		admitted.SetUID(stored.GetUID())
		return s.WithWatch.Update(ctx, admitted, options...)
	})
}

// Patch applies the patch in a fake of its own, and makes an update of the result.
func (s *fakeServer) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if patch.Type() == types.ApplyPatchType {
		return s.WithWatch.Patch(ctx, object, patch, options...)
	}
	stored, err := s.stored(ctx, object)
	if err != nil {
		return err
	}
	patched, version := object.DeepCopyObject().(client.Object), stored.GetResourceVersion()
	scratch := fake.NewClientBuilder().WithScheme(s.Scheme()).WithObjects(stored).Build()
	if err := scratch.Patch(ctx, patched, patch); err != nil {
		return err
	}
	patched.SetResourceVersion(version)
	given := (&client.PatchOptions{}).ApplyOptions(options)
	if err := s.Update(ctx, patched, &client.UpdateOptions{DryRun: given.DryRun, FieldManager: given.FieldManager}); err != nil {
		return err
	}
	return copyInto(object, patched)
}

// write has store write a copy that went through admission, and hands the result back in object.
func (s *fakeServer) write(object client.Object, store func(admitted client.Object) error) error {
	kind, err := s.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	s.written.Store(kind, nil)
	admitted := s.empty(kind)
	if err := copyInto(admitted, object); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	for _, admit := range s.admissions {
		admit(admitted)
	}
	if err := store(admitted); err != nil {
		return err
	}
	admitted.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	return copyInto(object, admitted)
}

func (s *fakeServer) empty(kind schema.GroupVersionKind) client.Object {
	typed, _ := s.Scheme().New(kind)
	object, isKnown := typed.(client.Object)
	if !isKnown {
		object = &unstructured.Unstructured{}
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	return object
}

// stored returns the object of the same kind and name, with its TypeMeta.
func (s *fakeServer) stored(ctx context.Context, like client.Object) (client.Object, error) {
	kind, err := s.GroupVersionKindFor(like)
	if err != nil {
		return nil, err
	}
	stored := s.empty(kind)
	err = s.Get(ctx, client.ObjectKeyFromObject(like), stored)
	stored.GetObjectKind().SetGroupVersionKind(kind)
	return stored, err
}

func (s *fakeServer) refuseImmutable(ctx context.Context, updated, stored client.Object) error {
	report, err := s.comparer.Compare(ctx, updated, stored, permadiff.Previous(stored))
	if err != nil || !report.NeedsReplacement {
		return err
	}
	var causes field.ErrorList
	for _, change := range report.Changes {
		if change.Impact == permadiff.Replace {
			causes = append(causes, field.Forbidden(field.NewPath(change.Path), "field is immutable"))
		}
	}
	return apierrors.NewInvalid(stored.GetObjectKind().GroupVersionKind().GroupKind(), stored.GetName(), causes)
}

func resourceOf(stored client.Object) schema.GroupResource {
	resource, _ := meta.UnsafeGuessKindToResource(stored.GetObjectKind().GroupVersionKind())
	return resource.GroupResource()
}

// copyInto replaces target with source, which may be of another Go type.
func copyInto(target, source client.Object) error {
	data, err := json.Marshal(source)
	if err != nil {
		return err
	}
	reflect.ValueOf(target).Elem().SetZero()
	return json.Unmarshal(data, target)
}
